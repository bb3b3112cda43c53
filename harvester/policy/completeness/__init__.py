"""What counts as missing from a job, and which capture wins after a patch."""
