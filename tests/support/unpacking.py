"""Looking for some bytes in an answer, however deeply it is packed."""

import contextlib
import io
import re
import zipfile
import zlib

import pyarrow.parquet


def layers(data):
    """Yield the bytes, and all that they hold as ZIP, gzip or Parquet."""
    yield data
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            for name in package.namelist():
                yield name.encode()
                yield from layers(package.read(name))
    elif data.startswith(b"PAR1"):
        yield repr(pyarrow.parquet.read_table(io.BytesIO(data)).to_pydict()).encode()
    else:
        # A gzip member may begin anywhere, such as after the head of a response in a WARC record.
        for start in re.finditer(b"\x1f\x8b\x08", data):
            with contextlib.suppress(zlib.error):
                yield from layers(zlib.decompressobj(31).decompress(memoryview(data)[start.start() :]))


def holds(data, word):
    return any(word.encode() in layer for layer in layers(data))
