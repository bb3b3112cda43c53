"""HarvestMan's config.txt and config.xml."""
