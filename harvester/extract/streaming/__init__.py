"""Reading XML and JSON of any size in constant memory."""
