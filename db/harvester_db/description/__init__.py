"""How harvests and seeds are described, now and in the past."""
