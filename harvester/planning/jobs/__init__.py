"""Creating jobs, and pausing, steering and restraining them."""
