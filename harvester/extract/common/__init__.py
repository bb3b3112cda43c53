"""What every extractor uses: the collector of links, and the small grammars of URLs in text."""
