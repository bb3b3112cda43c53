"""Access rules: making them, and applying them to captures."""
