"""What to crawl and when: stored templates, registered domains, harvests, runs and jobs."""
