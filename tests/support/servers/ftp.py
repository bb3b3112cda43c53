"""A real FTP server on loopback, whose answers a test can replace, and a proxy that opens tunnels to it."""

import contextlib
import os
import select
import socket
import socketserver
import threading
import time
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer


class _Files(AbstractedFS):
    def chdir(self, path):
        """pyftpdlib's own would move the whole process."""
        os.scandir(path).close()
        self.cwd = self.fs2ftp(path)


class Ftp:
    """Serves `files`, in which a Path stands for a symbolic link.

    `answers` maps a command, or a whole line, to a reply or to a function of the session. If the function returns
    something false, the server answers as usual. The other options are attributes of pyftpdlib's handler.
    """

    def __init__(self, root, files, users=None, lacks=(), answers=None, host="127.0.0.1", **options):
        self.root, self.answers, self.lines, self.times = root, answers or {}, [], []
        root.mkdir()
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(content) if isinstance(content, Path) else (root / name).write_bytes(content)
        authorizer = DummyAuthorizer()
        for user, password in (users or {"anonymous": ""}).items():
            authorizer.add_user(user, password, str(root))

        def pre_process_command(session, line, command, argument):
            self.lines.append(line)
            self.times.append(time.monotonic())
            answer = self.answers.get(line, self.answers.get(command))
            if isinstance(answer, str):
                session.respond(answer)
            elif not (answer and answer(session)):
                FTPHandler.pre_process_command(session, line, command, argument)

        options = {"auth_failed_timeout": 0.001, **options}
        options["proto_cmds"] = {name: rule for name, rule in FTPHandler.proto_cmds.items() if name not in lacks}
        options |= {"authorizer": authorizer, "abstracted_fs": _Files, "pre_process_command": pre_process_command}
        self._server = FTPServer((host, 0), type("Session", (FTPHandler,), options), IOLoop())
        self.port = self._server.address[1]
        self.url = f"ftp://{f'[{host}]' if ':' in host else host}:{self.port}"
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def sent(self, command):
        """The argument of each time that the command came."""
        return [line.partition(" ")[2] for line in self.lines if line.partition(" ")[0] == command]

    def _serve(self):
        while not self._closing.is_set():
            self._server.ioloop.loop(0.01, blocking=False)
        self._server.close_all()

    def close(self):
        self._closing.set()
        self._thread.join()


def sending(data, reply="226 Done"):
    """An answer that sends these bytes over the data connection, and then this reply. With None, it hangs up."""

    def answer(session):
        def respond(text, **_):
            if text.startswith("226"):
                del session.respond
                session.respond(reply) if reply else session.close_when_done()
            else:
                type(session).respond(session, text)

        session.respond = respond
        session.push_dtp_data(data)
        return True

    return answer


class Tunnels(socketserver.ThreadingTCPServer):
    """An HTTP proxy that knows only CONNECT, and takes every name for loopback."""

    daemon_threads = True

    def __init__(self, ports=()):
        """`ports` maps a port that is asked for to the one that stands for it."""
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.ports = dict(ports)
        self.url, self.asked = f"http://127.0.0.1:{self.server_address[1]}", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.asked.append(authority := self.rfile.readline().split()[1].decode())
        while self.rfile.readline().strip():
            pass
        port = int(authority.rpartition(":")[2])
        port = self.server.ports.get(port, port)
        with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select([*other], [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
