"""Links in sitemaps, feeds and OAI-PMH answers."""
