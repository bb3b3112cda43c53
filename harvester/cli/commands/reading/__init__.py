"""The commands that find, show and hand out what is archived."""
