"""The pages that find, show and hand out what is archived."""
