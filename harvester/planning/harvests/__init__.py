"""From a harvest file to its scheduled runs and their jobs."""
