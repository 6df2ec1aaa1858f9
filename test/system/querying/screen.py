"""The command line with one of its streams on a terminal."""

import contextlib
import os
import pty
import re
import select

import harness


class Screen:
    """`stream` is "stdout" or "stderr". `text` is all that has been read of it so far."""

    def __init__(self, spawn, stream, *words, wrapper=(), **environment):
        self.fd, theirs = pty.openpty()
        self.data = b""
        environment = {
            **os.environ, **harness.commands.ISOLATED, "NO_COLOR": "", "TERM": "xterm",
            "COLUMNS": "70", "LC_ALL": "C.UTF-8", **environment,
        }
        program = harness.BUILD / "perfsnap"
        self.process = spawn(*wrapper, program, *words, env=environment, **{stream: theirs})
        os.close(theirs)

    @property
    def text(self):
        return self.data.decode(errors="replace")

    def _read(self):
        """False once every writer has gone."""
        assert select.select([self.fd], [], [], harness.PATIENCE_S)[0], self.text
        with contextlib.suppress(OSError):
            self.data += os.read(self.fd, 4096)
            return True
        return False

    def wait_for(self, words):
        while words not in self.text:
            assert self._read(), self.text

    def finish(self, status=0):
        while self._read():
            pass
        os.close(self.fd)
        assert self.process.wait(harness.PATIENCE_S) == status, self.text
        return self.text

    def lines(self):
        """What a person is left with, after each carriage return has let text be overwritten."""
        lines = []
        for written in self.text.split("\n"):
            shown = ""
            for part in written.split("\r"):
                shown = part + shown[len(part):]
            lines.append(shown.rstrip())
        return [line for line in lines if line]

    def messages(self):
        """Those lines, each joined with the indented ones that continue it."""
        return re.sub(r"\n +", " ", "\n".join(self.lines())).splitlines()
