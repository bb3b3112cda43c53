"""The sites that tests crawl or render."""
