"""Files for tests to read: documents, archives, configurations and public conformance data."""
