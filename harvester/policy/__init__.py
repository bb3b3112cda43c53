"""The decisions of a crawl, made with no I/O."""
