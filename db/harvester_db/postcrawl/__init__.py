"""The queries that close, review and patch a finished job."""
