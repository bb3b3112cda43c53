"""What a site is owed: robots.txt, delays, and an operator's restraints."""
