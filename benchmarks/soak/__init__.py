"""A fleet that crawls through a stream of faults, and the audit of what it leaves."""
