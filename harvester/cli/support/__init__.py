"""What the commands share: options, output, and the choice of database."""
