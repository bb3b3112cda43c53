"""Reads seeds from arguments, text, CSV files and workbooks as people really save them.

Good rows load, and whatever looks like a seed but is not loaded appears among the bad rows or the notes.
"""

from harvester.seeds.results import BadRow, Seed, SeedList, Verdict, merged
from harvester.seeds.sources import MAX_BYTES, from_arguments, from_bytes, from_file

__all__ = ["MAX_BYTES", "BadRow", "Seed", "SeedList", "Verdict", "from_arguments", "from_bytes", "from_file", "merged"]
