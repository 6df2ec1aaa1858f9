"""What a case is written with: its truth, and the stage on which it starts programs and plans.

A case's function starts its services and plans what happens at which second. The plan is played
once the function has returned. Second 0 is the start of the recording.
"""

import concurrent.futures
import contextlib
import dataclasses
import math
import os
import pathlib
import random
import shutil
import subprocess
import threading
import time
from typing import Callable, Sequence

from slices import Slice

SPAN_S = 90
WARM_UP_S = 8

Action = Callable[[], object]
Command = Sequence[object]


@dataclasses.dataclass(frozen=True)
class Truth:
    """The cause, by the keys of a finding. `start` and `end` are seconds of the recording.

    `cgroup` is the name of a unit. The other texts are regular expressions that the whole value
    must match, but for those in `says`, which must each occur in the summary.
    """

    kind: str
    start: float
    end: float
    cgroup: str
    program: str | None = None
    function: str | None = None
    parent: str | None = None
    wait: str | None = None
    on: str | None = None
    says: Sequence[str] = ()


class Stage:
    """A unit of None is outside the recording, as a client on another machine would be."""

    def __init__(self, folder: pathlib.Path, cgroups: Slice, seed: str) -> None:
        self.folder = folder
        self.cgroups = cgroups
        self.random = random.Random(seed)
        self.answered: list[bool] = []
        self._waves = [(height, self.random.uniform(*periods_s), self.random.uniform(0, math.tau))
                       for height, periods_s in [(0.15, (50, 140)), (0.1, (11, 29))]]
        self._processes: list[subprocess.Popen[bytes]] = []
        self._plan: list[Action] = []
        self._playing: list[concurrent.futures.Future[object]] = []
        self._over = threading.Event()
        self._zero = math.inf

    def write(self, name: str, text: str) -> pathlib.Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, unit: str | None, command: Command) -> subprocess.Popen[bytes]:
        """It runs in the stage's folder, until the case ends."""
        if not shutil.which(str(command[0])):
            raise RuntimeError(f"{command[0]} is missing; docs/testing.md lists the packages")
        words = [*(self.cgroups.launcher(unit) if unit else []), *map(str, command)]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8"}
        with open(self.folder / "log", "a") as log:
            process = subprocess.Popen(words, cwd=self.folder, env=environment, stderr=log,
                                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        self._processes.append(process)
        return process

    def run(self, unit: str | None, command: Command) -> None:
        if self.start(unit, command).wait() != 0 and not self._over.is_set():
            raise RuntimeError(f"{command} failed:\n{(self.folder / 'log').read_text()[-1000:]}")

    def run_for(self, seconds: float, unit: str | None, command: Command) -> None:
        process = self.start(unit, command)
        self._over.wait(seconds)
        process.terminate()

    def at(self, second: float, action: Action) -> None:
        self._plan.append(lambda: self.wait_until(second) and action())

    def every(self, period_s: float, action: Action) -> None:
        def repeat(second: float = self.random.uniform(0, period_s) - WARM_UP_S) -> None:
            while self.wait_until(second):
                action()
                second += period_s

        self._plan.append(repeat)

    def traffic(self, request: Action, per_second: float, clients: int = 4,
                start: float = -WARM_UP_S, end: float = math.inf) -> None:
        """Each client pauses at random after an answer. The rate wanders by up to a quarter."""
        def client() -> None:
            self.wait_until(start)
            while not self._over.wait(self.random.expovariate(per_second * self._wave() / clients)):
                if self.now() >= end:
                    return
                try:
                    request()
                    self.answered.append(True)
                except OSError:
                    self.answered.append(False)

        self._plan += [client] * clients

    def now(self) -> float:
        return time.time() - self._zero

    def wait_until(self, second: float) -> bool:
        """False if the case has ended."""
        return not self._over.wait(max(0, second - self.now()))

    def play(self) -> float:
        """Starts the plan, and returns the time of second 0."""
        self._zero = math.ceil(time.time()) + WARM_UP_S
        threads = concurrent.futures.ThreadPoolExecutor(len(self._plan))
        self._playing = [threads.submit(action) for action in self._plan]
        threads.shutdown(wait=False)
        return self._zero

    def check(self) -> None:
        """Raises what went wrong in the plan so far."""
        for action in self._playing:
            if action.done():
                action.result()
        if (failed := self.answered.count(False)) > len(self.answered) / 20:
            raise RuntimeError(f"{failed} of {len(self.answered)} requests failed")

    def close(self) -> None:
        self._over.set()
        for process in reversed(self._processes):
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()
            process.wait()
        concurrent.futures.wait(self._playing, timeout=5)

    def _wave(self) -> float:
        return 1 + sum(height * math.sin(math.tau * self.now() / period_s + phase)
                       for height, period_s, phase in self._waves)


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    half: str
    about: str
    truth: Truth | None
    prepare: Callable[[Stage], None]


def case(truth: Truth | None) -> Callable[[Callable[[Stage], None]], Case]:
    """Makes a case of a function in HALF_cases.py. A quiet span has no truth."""
    return lambda prepare: Case(prepare.__name__.replace("_", "-"),
                                prepare.__module__.removesuffix("_cases"),
                                prepare.__doc__ or "", truth, prepare)
