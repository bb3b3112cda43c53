"""The process and its machine: disk faults, signals, memory, and the key that encrypts secrets."""
