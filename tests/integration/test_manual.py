import contextlib
import itertools
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import click
import pytest

from harvester.cli.root import root
from harvester.template import reference
from tests.support import cli_reference
from tests.support.crawling import wait_until

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_reference_of_settings_is_current():
    assert (ROOT / "docs/reference/settings.md").read_text() == reference.page()


def test_the_reference_of_commands_is_current():
    assert (ROOT / "docs/reference/cli.md").read_text() == cli_reference.page()


def options_below(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from ((name, param) for param in command.params if isinstance(param, click.Option))
        if isinstance(command, click.Group):
            yield from options_below(command)


def test_every_option_has_help():
    options = list(options_below(root))
    assert len(options) > 100
    assert [(name, option.opts) for name, option in options if not option.help] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], target


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^|^\$ |`)harvester ([^`#\n]*)", page.read_text(), re.MULTILINE):
        words, command = line.split(), root
        while isinstance(command, click.Group) and words and words[0][0].islower():
            named = [command.get_command(click.Context(command), name) for name in re.split(r"\\?\|", words.pop(0))]
            assert all(named), line
            command = named[-1]
        known = {"--help", *(name for param in command.params for name in (*param.opts, *param.secondary_opts))}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= known, line


@pytest.mark.tools
def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    with contextlib.ExitStack() as stack:
        for port in ("8471", "8080", "8090"):
            text = text.replace(port, str(stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]))
    (tmp_path / "harvester").symlink_to(ROOT / "harvester")
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HARVESTER_PYWB": str(ROOT / ".tools/pywb/bin"),
        "PYTHONUNBUFFERED": "1",
    }
    logs = (tmp_path / f"{number}.log" for number in itertools.count())
    with subprocess.Popen("bash", stdin=subprocess.PIPE, text=True, cwd=tmp_path, env=env, process_group=0) as shell:
        try:
            for name, kind, block in re.findall(r"(?:`([\w.]+)`:\n\n)?```(console|toml)\n(.*?)```", text, re.DOTALL):
                steps = re.findall(r"\$ (.*)\n((?:[^$].*\n)*)", block)
                for typed, shown in steps if kind == "console" else [(f"cat >{name} <<'END'\n{block}END", "")]:
                    _type(shell, typed, shown, next(logs))
            shell.communicate("kill $(jobs -p); wait", timeout=60)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert (tmp_path / "practice/museum-bag/bagit.txt").exists()


def _type(shell, typed, shown, log):
    """The lines that are shown must be among those printed, in their order. Three dots stand for anything."""
    lines = (r"\s+".join(map(re.escape, line.split())).replace(r"\.\.\.", ".*") for line in shown.splitlines())
    wanted = re.compile(r"(?:.*\n)*?".join(f"^{line} *\n" for line in lines), re.MULTILINE)
    log.touch()
    print(f"{{ {typed}\n}} >>{log} 2>&1; echo status $? >>{log}", file=shell.stdin, flush=True)
    wait_until(lambda: re.search(r"^status \d+$", log.read_text(), re.MULTILINE))
    if typed.endswith("&"):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: wanted.search(log.read_text()))
    assert "status 0\n" in log.read_text(), (typed, log.read_text())
    assert wanted.search(log.read_text()), (typed, log.read_text())
