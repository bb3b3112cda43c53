"""What follows from a page's links: candidates, scores, trap checks, and the paging of feeds."""
