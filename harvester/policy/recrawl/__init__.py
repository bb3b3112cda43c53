"""Whether a page has changed, and when to fetch it again."""
