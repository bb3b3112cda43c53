"""One module for each `harvester NOUN`."""
