"""Reviewing a job seed by seed, and patching what it missed."""
