"""Turning a payload into a document. This runs in the extractor's process, which has limits on time and memory."""
