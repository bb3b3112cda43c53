"""Checking stored files against the database, and repairing them."""
