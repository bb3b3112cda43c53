"""The queries on stored files and captures: the dedup index, verification and recovery."""
