"""The descriptions of harvests and seeds: their history, and which of them a job has."""
