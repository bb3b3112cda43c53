"""The title, text, language and links of captures. `extraction` makes them, and `store` looks them up."""
