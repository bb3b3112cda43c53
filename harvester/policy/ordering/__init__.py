"""Which URLs of a queue are fetched first."""
