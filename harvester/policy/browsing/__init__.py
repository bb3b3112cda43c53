"""What the browser may press on a page, and what the page may send after that."""
