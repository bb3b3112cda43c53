"""The index of the whole archive: filling it, and reading captures through it."""
