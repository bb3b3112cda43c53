"""Which URLs belong to a job."""
