"""WARC, ARC and WACZ files as other crawlers write them."""

import base64
import gzip
import hashlib
import io
import json
import uuid
import zipfile

OLD = "2015-03-04T05:06:07Z"
_PROFILES = "http://netpreserve.org/warc/1.0/revisit/"


def sha1(data):
    return f"sha1:{base64.b32encode(hashlib.sha1(data).digest()).decode()}"


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def new_id():
    return f"<{uuid.uuid4().urn}>"


def record(kind, url, block=b"", date=OLD, version="1.0", content_type="application/http; msgtype=response", **more):
    """A keyword such as Refers_To gives the field WARC-Refers-To."""
    fields = {"Type": kind, "Target_URI": url, "Date": date, "Record_ID": new_id(), **more}
    lines = "".join(f"WARC-{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items() if value)
    head = f"WARC/{version}\r\n{lines}Content-Type: {content_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    return head.encode() + block + b"\r\n\r\n"


def head(body, status=200, kind="text/html", more=""):
    return f"HTTP/1.1 {status} OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n{more}\r\n".encode()


def response(url, body, date=OLD, status=200, digest=sha1, kind="text/html", headers="", **more):
    return record("response", url, head(body, status, kind, headers) + body, date, Payload_Digest=digest(body), **more)


def revisit(url, body, date, digest=sha1, kind="text/html", **more):
    profile = f"{_PROFILES}identical-payload-digest"
    return record("revisit", url, head(body, kind=kind), date, Payload_Digest=digest(body), Profile=profile, **more)


def not_modified(url, date, **more):
    return record("revisit", url, b"", date, Profile=f"{_PROFILES}server-not-modified", Truncated="length", **more)


def request(url, method="GET", body=b"", **more):
    block = f"{method} / HTTP/1.1\r\nContent-Type: application/json\r\n\r\n".encode() + body
    return record("request", url, block, content_type="application/http; msgtype=request", **more)


def warc(*records, compressed=True, info="software: Other/1.0\r\n"):
    records = (record("warcinfo", None, info.encode(), content_type="application/warc-fields"), *records)
    return b"".join(map(gzip.compress, records) if compressed else records)


def arc(*answers, compressed=False):
    """Each answer is a URL and a body."""
    columns = b"1 0 Other\nURL IP-address Archive-date Content-type Archive-length\n"
    blocks = [("filedesc://old.arc", columns), *((url, head(body) + body) for url, body in answers)]
    records = [
        f"{url} 0.0.0.0 20050607080910 text/html {len(block)}\n".encode() + block + b"\n" for url, block in blocks
    ]
    return b"".join(map(gzip.compress, records) if compressed else records)


def wacz(members, pages=(), compression=zipfile.ZIP_STORED, listed=None):
    """`listed` is what the manifest describes, if that is not `members`."""
    resources = [{"path": name, "hash": sha256(data)} for name, data in (listed or members).items()]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as package:
        for name, data in members.items():
            package.writestr(name, data)
        lines = ({"format": "json-pages-1.0"}, *pages)
        package.writestr("pages/pages.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
        package.writestr("datapackage.json", json.dumps({"resources": resources}))
    return buffer.getvalue()
