"""Fetching an ftp:// URL, over a control connection that is pooled like those of HTTP."""

from __future__ import annotations

import contextlib
import ftplib
import posixpath
import re
import socket
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote

import gevent

from harvester.extract.listings import ftp_folders
from harvester.fetch import ftp_names
from harvester.fetch.connection import CURRENT, RecordingConnection, RecordingPool, cause_of
from harvester.fetch.exchange import Exchange, FailureKind, FetchError
from harvester.fetch.ftp_response import FtpResponse
from harvester.fetch.wire import MAX_HEAD
from harvester.urls import Url
from harvester.urls.statuses import Status

_UNKNOWN_COMMAND = ("500", "502")
# This shows the names that begin with a dot. A server may take the option for a name, and refuse it or list nothing.
_LIST_ALL = "LIST -a"
_MOST_IDENTITIES = 1000
_MOST_NAMES = 50_000
_IAC = "\xff"  # Telnet's escape, which is also a letter: я in Windows-1251.
# These replies may refuse a name for its encoding alone. Windows answers 451 to bytes that are not UTF-8.
_NAME_REFUSALS = ("45", "501", "55")
_GARBLED = re.compile(r"%3F|%EF%BF%BD")  # A server lists ? or U+FFFD for a byte that it cannot decode.
_SAMPLE = 8192  # This many bytes of a listing show its dialect.
_UNSAFE_IN_PATH = re.compile(r"[\r\n\0]|(?:^|/)\.\.(?:/|$)")
_NUMBER = re.compile(r"213 +([0-9]{1,18})\b")
_FACTS = re.compile(r"^ ?(\S*\bunique=\S*)", re.IGNORECASE | re.MULTILINE)
# ProFTPD gives a symbolic link's own size and mode, and only these of the folder that it leads to.
_OF_THE_TARGET = re.compile(r"\b(?:unique|modify)=[^;]*", re.IGNORECASE)
# FTP has one code for a wrong password and a full server, and one for a missing file and a forbidden one.
_IS_FULL = re.compile(r"too many|maximum|(?:user|connection) limit|try (?:again )?later", re.IGNORECASE)
_IS_FORBIDDEN = re.compile(r"(?:permission|access(?: is)?) denied|not enough privileges", re.IGNORECASE)


class _Control(ftplib.FTP):
    """ftplib's commands and replies, over a gevent socket that has passed the address guard.

    Its own `connect` and `transfercmd` would open sockets that block. Latin-1 leaves a name's bytes as they are.
    """

    def __init__(self, connection: socket.socket) -> None:
        super().__init__(encoding="latin-1")
        self.sock, self.file = connection, connection.makefile("r", encoding="latin-1")
        self.conversation: list[str] = []
        self.received = 0  # This counts the bytes of the current exchange.
        self.unknown: set[str] = set()  # The server lacks these commands.
        self.doubles_iac = True

    def putline(self, line: str) -> None:
        line = line.replace(_IAC, 2 * _IAC) if self.doubles_iac else line
        super().putline(line)
        self.conversation.append(f"> {line}")

    def getline(self) -> str:
        line = super().getline()
        self.conversation.append(f"< {line}")
        self.received += len(line) + 1
        if self.received > MAX_HEAD:
            raise FetchError(Status.CONNECTION_LOST, f"over {MAX_HEAD // 1024} KiB of replies", FailureKind.FINAL)
        return line

    def getresp(self) -> str:
        # The socket's timeout would start anew with each byte of a reply that drips.
        with gevent.Timeout(CURRENT.get().settings.timeout, TimeoutError):
            return super().getresp()

    def ask(self, command: str, argument: str = "") -> str:
        """Send a command that we can do without, and return its reply, or "" if it is refused."""
        if command not in self.unknown:
            try:
                return self.sendcmd(f"{command} {argument}" if argument else command)
            except ftplib.error_perm as refusal:
                self.note_if_unknown(command, refusal)
        return ""

    def note_if_unknown(self, command: str, refusal: ftplib.Error) -> None:
        if str(refusal).startswith(_UNKNOWN_COMMAND):
            self.unknown.add(command)

    def enter(self, path: str) -> bool:
        """Go to a folder. Return False if the server cannot put its name in a reply, as pyftpdlib may not."""
        try:
            self.voidcmd(f"CWD {path}")
        except ftplib.error_perm as refusal:
            if path.isascii() or not str(refusal).startswith("501"):
                raise
            return False
        return True

    def is_folder(self, path: str) -> bool:
        with contextlib.suppress(ftplib.error_perm):
            self.enter(path)
            return True
        return False

    def folder(self) -> str:
        reply = self.ask("PWD")
        return ftplib.parse257(reply) if reply.startswith("257") else ""

    def passive_port(self, is_ipv6: bool) -> int:
        """Return only the port. The address that a server names may be any, such as one in our own network."""
        first, second = ("EPSV", "PASV") if is_ipv6 else ("PASV", "EPSV")
        reply = self.ask(first) or self.sendcmd(second)
        port = ftplib.parse229(reply, [""])[1] if reply.startswith("229") else ftplib.parse227(reply)[1]
        if not 0 < port < 65536:
            raise ftplib.error_proto(reply)
        return port


class FtpConnection(RecordingConnection):
    """Serves the exchange in `CURRENT`. It stays logged in, so that a server is not asked for a login for each file."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._control: _Control
        self._login: tuple[str, str] | None = None  # The login is None until the server has accepted one.
        self._home = "/"
        self._identities: dict[str, str] = {}
        self._names: dict[str, set[bytes]] = {}  # The key is the folder.

    def close(self) -> None:
        if self.sock and hasattr(self, "_control"):
            self._control.close()
        self._login = None
        super().close()

    def send_request(self, headers: Mapping[str, str]) -> None:
        """Do nothing, since FTP has no request apart from the conversation."""

    def record_response(self) -> None:
        exchange = CURRENT.get()
        path, login = _path_of(exchange.url), exchange.ftp_login or _anonymous(exchange)
        is_reused = self.sock is not None and login == self._login
        if not is_reused:
            self.close()
            self.open(exchange, exchange.addresses, exchange.url.port)
            self._control, self._identities, self._names = _Control(self.sock), {}, {}
        control = self._control
        control.conversation, control.received = [], 0
        self.sock.settimeout(exchange.settings.timeout)
        exchange.peer = None if self._shared.proxy else self._peer
        try:
            if not is_reused:
                self._log_in(login, is_secret=exchange.ftp_login is not None)
            self._fetch(exchange, path)
        except (ftplib.error_perm, ftplib.error_temp) as refusal:
            reply = str(refusal)
            if is_reused and reply.startswith("421") and len(control.conversation) <= 2:
                raise FetchError(Status.CONNECTION_LOST, "the server ended the session", FailureKind.STALE) from None
            status = _status_of(reply, is_logged_in=self._login is not None)
            response = _answer(exchange, status)
            if reply[:3].isdecimal():
                response.notes.append(f"ftp:{reply[:3]}")
            if status == 404 and _GARBLED.search(exchange.url.path):
                response.notes.append("ftp:garbled-name")
            if not self._login or status not in (403, 404):
                self.close()
        except TimeoutError:
            raise FetchError(Status.TIMEOUT, f"no answer in {exchange.settings.timeout:g} s") from None
        except (OSError, EOFError) as error:
            cause = "the server hung up without answering" if isinstance(error, EOFError) else cause_of(error)
            kind = FailureKind.STALE if is_reused and not control.received else FailureKind.RETRY
            raise FetchError(Status.CONNECTION_LOST, cause, kind) from None
        except (ftplib.Error, ValueError):
            raise FetchError(Status.CONNECTION_LOST, "the server's reply is not what FTP calls for") from None
        exchange.conversation = [line.encode("latin-1") for line in control.conversation]
        exchange.on_bytes(0)  # An answer with no content is a sign of life too.

    def _log_in(self, login: tuple[str, str], is_secret: bool) -> None:
        control = self._control
        if not "".join(login).isprintable():
            raise FetchError(Status.CONNECT_FAILED, "the login has a line break or the like in it", FailureKind.FINAL)
        try:
            while control.getresp().startswith("1"):  # The server says that it will be ready soon.
                pass
            control.login(*(part.encode().decode("latin-1") for part in login))
        finally:
            if is_secret:
                control.conversation.clear()  # A reply may repeat the password.
        self._login = login
        control.ask("OPTS", "UTF8 ON")  # Windows servers otherwise list a ? for each letter that their code page lacks.
        control.voidcmd("TYPE I")
        # By RFC 1738 a URL's path starts in the folder that the login leads to.
        self._home = home if (home := control.folder()).startswith("/") else "/"

    def _fetch(self, exchange: Exchange, path: str) -> None:
        """A refused path may be listed in another encoding. A redirect leads there, so that robots.txt is asked."""
        try:
            self._with_iac_fallback(self._list if exchange.url.path.endswith("/") else self._retrieve, exchange, path)
        except (ftplib.error_perm, ftplib.error_temp) as refusal:
            if not str(refusal).startswith(_NAME_REFUSALS) or (listed := self._respelled(exchange, path)) == path:
                raise
            location = f"{exchange.url.origin}/{quote(listed, ftp_folders.UNESCAPED + '/', 'latin-1')}"
            _answer(exchange, 301, location=location).notes.append("ftp:respelled")

    def _with_iac_fallback(self, fetch: Callable[[Exchange, str], None], exchange: Exchange, path: str) -> None:
        """RFC 2640 has a client double the byte 255, but many servers take both for letters.

        The others would drop a single one, and might send another file. So only a listed name is tried in that way.
        """
        control, whole = self._control, posixpath.join(self._home, path)
        try:
            fetch(exchange, whole)
        except ftplib.error_perm:
            if _IAC not in path or not control.doubles_iac:
                raise
            folder = path[: path.index(_IAC)].rpartition("/")[0]
            name = path.removeprefix(folder).lstrip("/").partition("/")[0].encode("latin-1")
            if name not in self._names_in(exchange, folder):
                raise
            control.doubles_iac = False
            self._identities.clear()
            try:
                fetch(exchange, whole)
            except ftplib.error_perm:
                control.doubles_iac = True
                raise

    def _respelled(self, exchange: Exchange, path: str) -> str:
        """Spell each step as its folder lists it, as far as the folders can be listed."""
        steps = path.split("/")
        for index, step in enumerate(steps):
            if not step.isascii():
                if not (names := self._names_in(exchange, "/".join(steps[:index]))):
                    break
                steps[index] = ftp_names.as_listed(step.encode("latin-1"), names).decode("latin-1")
        return "/".join(steps)

    def _names_in(self, exchange: Exchange, folder: str) -> set[bytes]:
        """Return a folder's names that go beyond ASCII."""
        if folder in self._names:
            return self._names[folder]
        try:
            self._with_iac_fallback(self._read_folder, exchange, folder)
        except (ftplib.error_perm, ftplib.error_temp) as refusal:
            if not str(refusal).startswith(_NAME_REFUSALS):
                raise
            return set()
        if self.sock is None:
            kind = FailureKind.FINAL if exchange.gave_up else FailureKind.RETRY
            raise FetchError(Status.CONNECTION_LOST, "the name was refused, and its folder's listing was cut", kind)
        if len(self._names) >= _MOST_IDENTITIES or sum(map(len, self._names.values())) >= _MOST_NAMES:
            self._names.clear()
        names = (name for name in ftp_folders.names(exchange.response.payload()) if not name.isascii())
        self._names[folder] = set(islice(names, _MOST_NAMES))
        return self._names[folder]

    def _retrieve(self, exchange: Exchange, path: str) -> None:
        control, headers = self._control, {}
        size, modified = (_NUMBER.match(control.ask(command, path)) for command in ("SIZE", "MDTM"))
        if size and modified:
            headers["etag"] = f'"{modified[1]}-{size[1]}"'
            if exchange.headers.get("If-None-Match") == headers["etag"]:
                _answer(exchange, 304)
                return
        try:
            self._transfer(exchange, f"RETR {path}", int(size[1]) if size else None, **headers)
        except ftplib.error_perm as refusal:
            if control.is_folder(path):
                _answer(exchange, 301, location=f"{exchange.url.origin}{exchange.url.path}/")
            elif size and str(refusal).startswith("550"):  # The file is there, whatever the reply's words are.
                _answer(exchange, 403).notes.append("ftp:550")
            else:
                raise

    def _list(self, exchange: Exchange, path: str) -> None:
        if above := self._same_folder_above(exchange.url):
            _answer(exchange, 301, location=above).notes.append("ftp:loop")
            return
        self._read_folder(exchange, path)
        exchange.response.notes.append("ftpDirectoryList")  # This is Heritrix's word.

    def _read_folder(self, exchange: Exchange, path: str) -> None:
        """Fetch the most telling listing that the server gives and that we can read."""
        control, path = self._control, path.rstrip("/") or "/"
        argument = "" if control.enter(path) else f" {path}"  # Many servers take an argument for a pattern.
        for command in (command for command in ("MLSD", _LIST_ALL, "LIST") if command not in control.unknown):
            try:
                self._transfer(exchange, command + argument)
            except (ftplib.error_perm, ftplib.error_temp) as refusal:
                if not str(refusal).startswith(("5", "450")):
                    raise
                control.note_if_unknown(command, refusal)
                continue
            if command == _LIST_ALL and not exchange.response.payload_size and not exchange.response.truncated:
                continue
            if exchange.response.truncated or ftp_folders.is_understood(exchange.response.decoded(_SAMPLE).content):
                break
        else:
            self._transfer(exchange, "NLST" + argument)

    def _same_folder_above(self, url: Url) -> str | None:
        """Return the URL of a folder on the way to this one that is the same folder, as after a symbolic link to it."""
        *above, own = (url.path[: slash.end()] for slash in re.finditer("/", url.path))
        identity = self._identity(own) if above else ""
        return next((url.origin + path for path in above if identity and self._identity(path) == identity), None)

    def _identity(self, url_path: str) -> str:
        """Return the server's own id of a folder, or else its path, in which most servers have resolved any links."""
        if url_path not in self._identities:
            if len(self._identities) >= _MOST_IDENTITIES:
                self._identities.clear()
            control, path = self._control, posixpath.join(self._home, _decoded(url_path)).rstrip("/") or "/"
            facts = _FACTS.search(control.ask("MLST", path))
            own_id = ";".join(_OF_THE_TARGET.findall(facts[1])) if facts else ""
            self._identities[url_path] = own_id or (control.ask("CWD", path) and control.folder())
        return self._identities[url_path]

    def _transfer(self, exchange: Exchange, command: str, size: int | None = None, **headers: str) -> None:
        """The data connection goes to the address of the control connection, which the guard has passed."""
        control, peer = self._control, self._peer
        assert peer
        port = control.passive_port(is_ipv6=":" in (exchange.peer or exchange.url.host))
        with contextlib.closing(RecordingConnection(self.host, shared=self._shared)) as data:
            data.open(exchange, [peer], port)
            is_confirmed = control.sendcmd(command).startswith("226")
            response = _answer(exchange, 200, **headers)
            response.declared_size = size
            exchange.receive(data.sock, reused=False)
        if not (is_confirmed or response.truncated):
            # A data connection ends in the same way whether or not all was sent. Only this reply tells.
            with contextlib.suppress(*ftplib.all_errors):
                is_confirmed = bool(control.voidresp())
        if not is_confirmed:
            self.close()
            # Firewalls drop a control connection that lies idle during a long transfer, so the size decides then.
            response.truncated = None if response.payload_size == size else response.truncated or "disconnect"


class FtpPool(RecordingPool):
    ConnectionCls = FtpConnection


def _path_of(url: Url) -> str:
    """An escaped line break would end the command, and an escaped `../` would lead out of the scope."""
    path = _decoded(re.sub(r";type=[aid]$", "", url.path, flags=re.IGNORECASE))
    if _UNSAFE_IN_PATH.search(path):
        cause = "its path has an escaped line break, zero byte or ../, which FTP cannot be asked for"
        raise FetchError(Status.UNUSABLE_URL, cause, FailureKind.FINAL)
    return path


def _decoded(url_path: str) -> str:
    return unquote(url_path.lstrip("/"), "latin-1")


def _anonymous(exchange: Exchange) -> tuple[str, str]:
    """By custom the password is an e-mail address. It is all that tells a server's owner who we are."""
    return "anonymous", exchange.settings.contact or "harvester@"


def _status_of(reply: str, is_logged_in: bool) -> int:
    if reply.startswith("421") or (not is_logged_in and _IS_FULL.search(reply)):
        return 503
    if reply.startswith("53"):
        return 401
    if reply.startswith("4") or not is_logged_in:
        return 500
    if _IS_FORBIDDEN.search(reply):
        return 403
    return 404 if reply.startswith(("550", "553", "501")) else 500


def _answer(exchange: Exchange, status: int, **headers: str) -> FtpResponse:
    exchange.response = FtpResponse(exchange.response.block.another(), exchange.url.href, status, **headers)
    return exchange.response
