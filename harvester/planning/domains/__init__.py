"""The registered domains, their caps, and the lists of traps."""
