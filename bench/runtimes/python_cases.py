"""CPython, as Debian has it: Django under gunicorn, beside py-spy."""

import collections
import contextlib
import os
import re
import socket
import subprocess
import threading
import time
from typing import Iterator

import yardsticks
from meter import family, measure
from results import Results
from yardsticks import PROGRAMS, Function, running

CASE = "Django under gunicorn"
SECONDS = 20
PY_SPY_HERTZ = 199  # it falls behind at much more


def request(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reply:
        if connection.connect_ex(path) != 0:
            return False
        connection.sendall(b"GET / HTTP/1.0\r\nHost: shop\r\n\r\n")
        return reply.read().startswith(b"HTTP/1.0 200")


@contextlib.contextmanager
def storefront(results: Results, workers: int) -> Iterator[int]:
    """gunicorn's pid, while one client asks for the page again and again."""
    yardsticks.need("gunicorn", "run `sudo apt install gunicorn python3-django`")
    path, ended = str(results.work / "gunicorn"), threading.Event()

    def ask() -> None:
        while not ended.is_set():
            request(path)

    words = ["/usr/bin/gunicorn", "--preload", "--workers", workers, "--bind", f"unix:{path}",
             "--log-level", "warning", "--pythonpath", PROGRAMS, "storefront"]
    with running(words, cwd=results.work) as server:
        while len(list(family(server.pid))) <= workers or not request(path):
            if server.poll() is not None:
                raise SystemExit("gunicorn has failed")
            time.sleep(0.2)
        client = threading.Thread(target=ask)
        client.start()
        try:
            yield server.pid
        finally:
            ended.set()
            client.join()


def label(function: Function) -> str:
    """py-spy has no qualified names."""
    file = function.file.rpartition("-packages/")[2]
    return f"`{function.name.rpartition('.')[2]}` {file}:{function.line}"


def read_py_spy(folded: str) -> collections.Counter[str]:
    samples: collections.Counter[str] = collections.Counter()
    for name, file, line, count in re.findall(r"([^;\n]+) \(([^;\n]+):(\d+)\) (\d+)\n", folded):
        samples[label(Function(name, file, int(line)))] += int(count)
    return samples


def python_names(results: Results) -> None:
    """names, whole stacks, shares and CPU, in the same run as py-spy"""
    yardsticks.need("py-spy", "install it with pip or from conda-forge")
    output, costs = results.work / "py-spy", []
    with storefront(results, 1) as server:
        worker = list(family(server))[-1]
        # py-spy counts a thread that waits for a CPU as running, so this one must never wait.
        os.sched_setscheduler(worker, os.SCHED_RR, os.sched_param(1))
        words = ["py-spy", "record", "--pid", worker, "--rate", PY_SPY_HERTZ, "--duration", SECONDS,
                 "--function", "--full-filenames", "--format", "raw", "--output", output]
        window = yardsticks.sample(
            results, "python", worker,
            lambda: costs.append(measure(words, stdout=subprocess.DEVNULL)),
            ["-F", PY_SPY_HERTZ], warm_up_s=SECONDS)

    yardsticks.judge_names(results, CASE, window.stacks)
    yardsticks.judge_shares(results, CASE, yardsticks.own_samples(window.stacks, label),
                            read_py_spy(output.read_text()), "py-spy")
    results.at_most(CASE, "{} of py-spy's CPU", 0.1, window.cpu_s / costs[0].cpu_s)
    results.detail({f"CPU in {SECONDS} s at {PY_SPY_HERTZ} Hz": CASE,
                    "perfsnap": f"{window.cpu_s:.2f} s", "py-spy": f"{costs[0].cpu_s:.2f} s"})


def python_cost(results: Results) -> None:
    """a sample of Django, with and without its names"""
    with storefront(results, 1) as server:
        yardsticks.judge_cost(results, CASE, "python", server, warm_up_s=30)


def python_compile(results: Results) -> None:
    """memory under a program that keeps compiling"""
    with running(["/usr/bin/python3", PROGRAMS / "compiles.py"]):
        yardsticks.judge_memory(results, "endless compile()", 60)


def python_workers(results: Results) -> None:
    """memory under 200 workers"""
    with storefront(results, 200):
        yardsticks.judge_memory(results, "200 gunicorn workers", 60)


CASES = [python_names, python_cost, python_compile, python_workers]
