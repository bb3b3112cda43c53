"""nginx on loopback, with the configuration that the manual gives."""

import contextlib
import grp
import os
import re
from pathlib import Path

from harvester_workers.servers import is_listening
from tests.support.crawling import wait_until
from tests.support.fleet import Process
from tests.support.servers.ports import free_port

MANUAL = Path(__file__).parents[3] / "docs/operations/fleet.md"


@contextlib.contextmanager
def https_front(folder, certificate, upstream, own_address="127.0.0.1"):
    """Yields its port. It connects to the URL `upstream` from `own_address`."""
    port = free_port()
    folder.mkdir()
    certificate.cert_chain_pems[0].write_to_path(folder / "harvester.pem")
    certificate.private_key_pem.write_to_path(folder / "harvester.key")
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl", str(folder))
    server = server.replace("http://127.0.0.1:8080", upstream)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder / kind};\n" for kind in kinds)
    # As root it would look for a group named nobody, which Debian does not have.
    user = f"user root {grp.getgrgid(0).gr_name};" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; proxy_bind {own_address};\n{scratch}{server}}}\n"
    )
    process = Process(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], folder / "log")
    try:
        wait_until(lambda: is_listening(port) or process.poll() is not None)
        assert process.poll() is None, process.output
        yield port
    finally:
        process.kill_all()
