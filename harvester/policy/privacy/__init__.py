"""What a request may reveal: secret headers, passwords and the Referer."""
