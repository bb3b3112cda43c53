"""Who may see which captures."""
