"""What a page says, rather than what it links to: its text, title and forms."""
