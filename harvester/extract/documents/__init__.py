"""Links in PDF, Office, JSON and XML files."""
