"""Reading the settings files of other crawlers as templates."""
