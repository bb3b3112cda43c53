"""A job as a folder of files that can be browsed offline. It is made from the archive, and needs no network."""
