"""From a response's bytes to its format and its text."""
