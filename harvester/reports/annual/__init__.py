"""A year's core figures of ISO/TR 14873, added up from a tally of each stored file."""
