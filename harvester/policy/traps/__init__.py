"""Detecting crawler traps and session ids."""
