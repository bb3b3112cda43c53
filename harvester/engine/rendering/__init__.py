"""Sending pages to Chromium or Umbra, and crawling what they request."""
