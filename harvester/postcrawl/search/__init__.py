"""Searching the text of the archive. `finding` answers a query, from an index that `indexing` keeps up to date."""
