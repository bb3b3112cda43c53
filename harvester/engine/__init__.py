"""The crawl loop, where fetching, extraction, archiving and the database are wired together."""
