"""The counts from which a year's figures are added up."""
