"""No container engine is needed: the file is validated, and its commands are run as plain processes."""

import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harvester.postcrawl.replay.plugin.rewriter import PYWB_VERSION
from tests.support.crawling import wait_until
from tests.support.readers import PYWB
from tests.support.servers.ports import free_port
from tests.support.web import tree, tree_urls

pytestmark = pytest.mark.tools

ROOT = Path(__file__).parents[3]
PASSWORDS = {f"{name}_PASSWORD": "given" for name in ("POSTGRES", "REDIS", "FLOWER")}


def config(passwords):
    command = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(
        command, cwd=ROOT, env={"PATH": os.environ["PATH"], **passwords}, capture_output=True, text=True
    )


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    done = config({name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode != 0
    assert missing in done.stderr


def test_the_settings_in_the_env_file_reach_the_services_that_need_them(tmp_path):
    for_all = {
        "FORWARDED_ALLOW_IPS": "10.1.2.3",
        "AWS_SESSION_TOKEN": "token",
        "AWS_CA_BUNDLE": "/certificates/authority.pem",
        "HARVESTER_LEASE_SECONDS": "60",
        "HARVESTER_MIN_FREE_DISK": "5GB",
    }
    for_workers = {"HARVESTER_LOGIN_INTRANET": "two words #1", "SSL_CERT_FILE": "/certificates/all.pem"}
    settings = PASSWORDS | for_all | for_workers | {"CERTIFICATES": "/etc/pki/ours"}
    (tmp_path / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in settings.items()))
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    command = ["docker-compose", "config", "--format", "json"]
    output = subprocess.check_output(command, cwd=tmp_path, env={"PATH": os.environ["PATH"]})
    services = json.loads(output)["services"]
    for name in ("scheduler", "worker", "browser-worker", "console"):
        assert for_all.items() <= services[name]["environment"].items()
        assert {volume["target"]: volume["source"] for volume in services[name]["volumes"]}[
            "/certificates"
        ] == "/etc/pki/ours"
    for name in ("worker", "browser-worker"):
        assert for_workers.items() <= services[name]["environment"].items()
    assert "HARVESTER_LOGIN_INTRANET" not in services["console"]["environment"]


def test_opensearch_runs_only_in_its_profile_and_publishes_no_port():
    assert "opensearch" not in json.loads(config(PASSWORDS).stdout)["services"]
    chosen = {"COMPOSE_PROFILES": "opensearch", "HARVESTER_OPENSEARCH_URL": "http://opensearch:9200"}
    services = json.loads(config(PASSWORDS | chosen).stdout)["services"]
    assert "ports" not in services["opensearch"]
    assert services["console"]["environment"]["HARVESTER_OPENSEARCH_URL"] == "http://opensearch:9200"


def test_the_console_trusts_a_proxy_on_the_host_by_default():
    trusted = json.loads(config(PASSWORDS).stdout)["services"]["console"]["environment"]["FORWARDED_ALLOW_IPS"]
    usual_gateway = ipaddress.ip_address("172.18.0.1")
    assert any(usual_gateway in ipaddress.ip_network(network) for network in trusted.split(","))


def test_the_browser_worker_alone_has_a_browser_and_what_its_sandbox_needs():
    services = json.loads(config(PASSWORDS).stdout)["services"]
    worker, arguments = services["browser-worker"], services["browser-worker"]["build"]["args"]
    assert worker["command"][:3] == ["worker", "--channel", "browser"]
    assert {*arguments, *services["replay"]["build"]["args"]} == set(
        re.findall(r"^ARG (\w+)", (ROOT / "Dockerfile").read_text(), re.M)
    )
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"fleet", "browser"} <= set(arguments["EXTRAS"].split(",")) <= set(extras)
    assert "chromium" in arguments["PACKAGES"].split()
    assert [name for name, service in services.items() if "cap_add" in service] == ["browser-worker"]
    assert worker["security_opt"] == ["no-new-privileges:true"]
    assert worker.get("user") is None


def test_the_replay_service_has_the_pywb_that_is_tested_on_another_host_name_than_the_consoles():
    services = json.loads(config(PASSWORDS).stdout)["services"]
    assert services["replay"]["build"]["args"]["PYWB"] == f"pywb=={PYWB_VERSION}"
    [port] = services["replay"]["ports"]
    assert services["console"]["environment"]["HARVESTER_REPLAY_SERVER"] == f"http://localhost:{port['published']}"


def test_the_services_commands_and_health_checks_work(fleet, serve):
    services = json.loads(config(PASSWORDS).stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"migrate"}
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.M)
    ports = {}

    def here(words):
        free = lambda found: ports.setdefault(found[0], str(free_port()))  # noqa: E731
        return [re.sub(r"\b\d{4}\b", free, word.replace("0.0.0.0", "127.0.0.1")) for word in words]

    assert fleet.run(*services["migrate"]["command"]).returncode == 0
    for name in ("scheduler", "worker", "browser-worker", "console", "replay", "flower"):
        fleet.start(
            *here(services[name]["command"]),
            HARVESTER_PYWB=str(PYWB),
            HARVESTER_FLOWER_AUTH=services[name]["environment"]["HARVESTER_FLOWER_AUTH"],
        )
        check = [sys.executable, *here(services[name]["healthcheck"]["test"][2:])]
        wait_until(lambda check=check: subprocess.run(check, env={}, capture_output=True).returncode == 0)
    fleet.finished(fleet.submit(serve(tree(5)), "http://a.test/0"))
    fleet.audit(tree_urls(["a.test"], 5))
