"""Taking the WARC, ARC and WACZ files of other crawlers into the archive."""
