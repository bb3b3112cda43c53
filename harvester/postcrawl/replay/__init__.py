"""What pywb needs to replay the archive: a CDX index, playable records, and a process to run in."""
