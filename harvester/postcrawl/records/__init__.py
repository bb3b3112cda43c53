"""Reading stored files through: which records are sound, current and playable, and their CDXJ index."""
