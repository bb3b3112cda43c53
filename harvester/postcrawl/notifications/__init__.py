"""The events that other systems are told of, and their delivery by webhook."""
