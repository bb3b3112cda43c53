"""The child process that drives one Chromium. Its standard input is a socket to the crawler."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import socket
import sys
import time
from pathlib import Path

from playwright.async_api import Browser, Error, async_playwright

from harvester.browser.chromium import confinement, messages
from harvester.browser.chromium.behaviour import Behaviour
from harvester.browser.chromium.process import kill_group
from harvester.browser.chromium.traffic import Traffic
from harvester.browser.chromium.values import ChromiumSettings, PageSettings
from harvester.template.cookies_file import FileCookie

_MAX_HEAP_MB = 1024  # Past this the page crashes, rather than the machine.
_NO_SANDBOX = (
    "it cannot make its sandbox; let this user make user namespaces (in a container, as docker-compose.yml does), "
    "or install chromium-sandbox"
)


class Driver:
    """Launches Chromium, and renders the pages that the crawler sends over the socket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.chromium: int | None = None
        self._reader, self._writer = reader, writer
        self._crawler = os.getppid()

    def send(self, kind: str, block: bytes = b"", /, **fields: object) -> None:
        self._writer.write(messages.pack(kind, block, **fields))

    async def run(self) -> None:
        """Serve until the crawler or Chromium has gone."""
        start = await self._receive()
        settings = ChromiumSettings(**start["settings"])
        if start["with_filter"]:
            confinement.forbid_sockets()
        try:
            browser = await _launch(settings.program)
        except Error as error:
            self.send("failed", cause=_cause(error.message))
            return
        session = await browser.new_browser_cdp_session()
        processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        self.chromium = os.getpgid(next(process["id"] for process in processes if process["type"] == "browser"))
        traffic = Traffic(session, settings, self.send)
        await traffic.intercept()
        self.send("ready", pid=self.chromium)
        ends = [self._serve_crawler(browser, traffic, settings), self._wait_until_gone(browser)]
        ended, _ = await asyncio.wait(map(asyncio.create_task, ends), return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()

    async def _serve_crawler(self, browser: Browser, traffic: Traffic, settings: ChromiumSettings) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                message = await self._receive()
                if message["is"] == "reply":
                    traffic.take_reply(message)
                else:
                    cookies = [FileCookie._make(fields) for fields in message["cookies"]]
                    behaviour = Behaviour(browser, traffic, settings, self.send)
                    tasks.create_task(behaviour.run(message["url"], cookies, PageSettings._make(message["of_page"])))

    async def _wait_until_gone(self, browser: Browser) -> None:
        # The parent's id is watched because a fork of the crawler would keep the socket open.
        while browser.is_connected() and os.getppid() == self._crawler:
            await asyncio.sleep(0.2)

    async def _receive(self) -> messages.Message:
        text, block = messages.LENGTHS.unpack(await self._reader.readexactly(messages.LENGTHS.size))
        return messages.unpack(await self._reader.readexactly(text), await self._reader.readexactly(block))


async def _launch(program: str) -> Browser:
    playwright = await async_playwright().start()
    switches = [*confinement.SWITCHES, f"--js-flags=--max-old-space-size={_MAX_HEAP_MB}"]
    return await playwright.chromium.launch(
        executable_path=program, args=switches, chromium_sandbox=os.geteuid() != 0, timeout=40_000
    )


def _cause(report: str) -> str:
    if re.search(r"usable sandbox|sandboxing failed|SUID sandbox|move to new namespace", report, re.IGNORECASE):
        return _NO_SANDBOX
    said = re.findall(r"\[err\] *(\S.*)", report)
    return str(said[-1] if said else report.partition("\n")[0])[:300]


async def _main(folder: Path) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=os.dup(0)))
    driver = Driver(reader, writer)
    try:
        await driver.run()
    finally:
        # Nothing of Chromium's is worth keeping, and one that hangs would not close if asked.
        if driver.chromium:
            kill_group(driver.chromium)
        for _ in range(20):  # The killed processes may still be writing.
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                break
            time.sleep(0.05)
        kill_group(os.getpid())  # This ends Playwright too.


if __name__ == "__main__":
    _folder = Path(sys.argv[1])
    _environment = confinement.environment(_folder)
    os.environ.clear()
    os.environ.update(_environment)
    asyncio.run(_main(_folder))
