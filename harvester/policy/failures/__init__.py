"""What a bad answer means: a retry, an outage or a challenge."""
