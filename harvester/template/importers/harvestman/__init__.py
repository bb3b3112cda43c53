"""HarvestMan's config.txt and config.xml."""

from harvester.template.importers.harvestman.syntax import from_text, from_xml
from harvester.template.importers.harvestman.translation import read

__all__ = ["from_text", "from_xml", "read"]
