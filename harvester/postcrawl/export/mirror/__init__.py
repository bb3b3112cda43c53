"""A job as a folder of files that can be browsed offline. It is made from the archive, and needs no network."""

from harvester.postcrawl.export.mirror.export import Exported, export, folder_for

__all__ = ["Exported", "export", "folder_for"]
