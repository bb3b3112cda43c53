"""Closing a finished job, with its statistics and its metadata WARC."""
