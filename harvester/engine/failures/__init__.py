"""Noticing and waiting out what keeps a crawl from a site: outages, cookie gates and challenges."""
