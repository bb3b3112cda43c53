"""Finding the responses that the archive already holds."""
