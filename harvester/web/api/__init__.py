"""The routes under /api/. Their paths, parameters and fields are public."""
