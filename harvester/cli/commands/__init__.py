"""The commands, with a module for each `harvester NOUN` or for a few related ones."""
