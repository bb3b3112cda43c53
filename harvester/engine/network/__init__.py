"""Making one request politely: DNS, robots.txt, logins, the fetch itself and retries."""
