"""One HTTP or FTP exchange, recorded as it came off the wire."""
