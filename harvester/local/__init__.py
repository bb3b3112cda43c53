"""A crawl on one machine, with no server: the workspace, its workers and their supervisor."""
