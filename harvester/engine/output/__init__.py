"""Writing a batch of results to the job's WARC or ARC files, and committing it."""
