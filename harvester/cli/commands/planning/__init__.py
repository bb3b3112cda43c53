"""The commands that say what is to be harvested, and when."""
