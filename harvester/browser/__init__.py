"""The clients of the two renderers: the built-in Chromium, and a site's own Umbra."""
