"""The queries of a running crawl: the frontier, leases, files and the commit of a batch."""
