"""The servers that only the second half uses."""

import pathlib
import subprocess

from services import PROGRAMS, Server, install, nginx, serve
from staging import Command, Stage


def helpdesk(stage: Stage, path: str = "/") -> Server:
    """helpdesk.service: threads of Python over SQLite. Its ordinary traffic asks for `path`."""
    server = Server.at_free_port()
    stage.write("scan.sh", "")
    stage.run(None, ["sqlite3", "tickets.db", "PRAGMA synchronous=OFF; CREATE TABLE tickets AS "
                     "SELECT value % 500 AS owner FROM generate_series(1, 300000); "
                     "CREATE INDEX owners ON tickets(owner)"])
    stage.start("helpdesk.service", ["/usr/bin/python3", install(stage, "helpdesk.py"),
                                     server.port])
    serve(stage, server.get(path), 15)
    return server


def forum(stage: Stage) -> Server:
    """forum.service: PHP-FPM behind nginx, with a lock on the file `session`."""
    pool = Server.at_free_port()
    stage.write("session", "")
    config = stage.write("forum.conf", f"[global]\nerror_log={stage.folder}/log\n[www]\n"
                         f"user=nobody\ngroup=nogroup\nlisten={pool}\npm=static\n"
                         "pm.max_children=5\n")
    fpm = max(pathlib.Path("/usr/sbin").glob("php-fpm*"), default="php-fpm")
    stage.start("forum.service", [fpm, "--nodaemonize", "--fpm-config", config])
    server = nginx(stage, "front.service", f"""location / {{
        fastcgi_pass {pool}; fastcgi_param REQUEST_METHOD GET; fastcgi_param URI $uri;
        fastcgi_param SCRIPT_FILENAME {install(stage, "forum.php")}; }}""")
    serve(stage, server.get("/"), 25)
    return server


def search(stage: Stage) -> Server:
    """search.service: Java."""
    server = Server.at_free_port()
    stage.start("search.service", ["java", install(stage, "Search.java"), server.port])
    serve(stage, server.get("/"), 20)
    return server


def memcached(stage: Stage) -> Server:
    """sessions.service, which may grow to 1 GB."""
    server = Server.at_free_port()
    stage.start("sessions.service", ["memcached", "-u", "nobody", "-m", 1024, "-l", server.host,
                                     "-p", server.port])
    serve(stage, lambda: store(server, stage.random.randrange(200), 20_000), 60)
    return server


def store(cache: Server, key: int, size: int) -> None:
    cache.ask(f"set {key} 0 0 {size}\r\n{'x' * size}\r\nquit\r\n", b"STORED")


class Meter:
    """meter.service: a program in C, in two releases."""

    def __init__(self, stage: Stage, wrapper: Command = ()) -> None:
        self._stage = stage
        self._wrapper = wrapper
        for release in 1, 2:
            stage.run(None, ["cc", "-O1", "-g", f"-DRELEASE={release}", "-o", f"meter-{release}",
                             PROGRAMS / "meter.c"])
        self._process = self._start(1)

    def upgrade(self) -> None:
        self._process.terminate()
        self._process.wait()
        self._process = self._start(2)

    def _start(self, release: int) -> subprocess.Popen[bytes]:
        program = (self._stage.folder / f"meter-{release}").replace(self._stage.folder / "meter")
        return self._stage.start("meter.service", [*self._wrapper, program])
