"""TLS contexts. Each is built once, since loading the CA bundle costs as much as twenty fetches."""

from __future__ import annotations

import functools
import hashlib
import os
import ssl
import warnings

import certifi
import gevent.ssl


@functools.cache
def strict_context() -> ssl.SSLContext:
    context = gevent.ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(os.environ.get("SSL_CERT_FILE") or certifi.where())
    context.set_alpn_protocols(["http/1.1"])
    return context


@functools.cache
def lenient_context() -> ssl.SSLContext:
    """Accept any certificate, version and cipher, since neglected sites are the ones about to vanish."""
    context = gevent.ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    context.options |= getattr(ssl, "OP_LEGACY_SERVER_CONNECT", 0x4)
    return context


def fingerprint(connection: ssl.SSLSocket) -> str:
    """Return the SHA-256 of the server's certificate, or "" if the cipher needs no certificate."""
    certificate = connection.getpeercert(binary_form=True)
    return hashlib.sha256(certificate).hexdigest() if certificate else ""


def note_for(error: OSError) -> str:
    """Return the crawl log's annotation for a server that only the lenient context can talk to."""
    if isinstance(error, ssl.SSLCertVerificationError):
        label, cause = "bad-certificate", error.verify_message
    elif isinstance(error, ssl.SSLError):
        label, cause = "weak-tls", error.reason or "handshake failed"
    else:
        label, cause = "weak-tls", "handshake reset"
    words = cause.partition(",")[0].lower().replace("_", " ").split()
    return f"{label}:{'-'.join(words)}"
