"""The reports of one job: its log, tables, seeds and misses, and their export when it is pruned."""
