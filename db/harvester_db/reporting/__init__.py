"""The queries behind reports and the console, and the pruning of their rows."""
