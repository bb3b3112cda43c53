"""Other projects' servers on loopback, and the ports for them."""
