"""Any selection of the archive's captures in a form to hand over: a dataset, a WARC file or a WACZ."""
