"""An S3 service on loopback."""

import os

from tests.support.crawling import wait_until
from tests.support.fleet import Process, get
from tests.support.servers.ports import free_port


class Bucket:
    """SeaweedFS, with an S3 endpoint on loopback."""

    def __init__(self, folder):
        self.folder, self.ports = folder, [free_port() for _ in range(8)]
        folder.mkdir()
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports[0]}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }

    def start(self):
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = [f"-{name}={port}" for name, port in zip(names, self.ports, strict=True)]
        options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
        command = ["weed", "server", f"-dir={self.folder}", "-master.telemetry=false", *options, *ports]
        self.process = Process(command, self.folder / "log", env=os.environ | self.env, cwd=self.folder)
        wait_until(lambda: get(self.env["AWS_ENDPOINT_URL"])[0])
