"""Opening a job or a workspace in pywb."""
