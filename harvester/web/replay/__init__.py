"""The replay server: pywb, behind a front that knows who is reading.

    reader -> front.py -> pywb -> source.py -> the gate -> the index and the WARC files

pywb has no sign-in. The front admits each request, and gives it a ticket that pywb shows when it asks the source.
"""
