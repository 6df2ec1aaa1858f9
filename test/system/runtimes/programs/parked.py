"""Parks threads in several kinds of frame, and prints their stacks as Python itself sees them."""

import asyncio
import functools
import json
import os
import sys
import threading
import time

gate = threading.Lock()
arrived = threading.Semaphore(0)


def park():
    arrived.release(), gate.acquire()


class Größe:
    def __init__(self, parks):
        if parks:
            self.測る()

    def 測る(self):
        def 𠮷():
            sorted([1], key=lambda _: park())

        𠮷()


def constructs():
    for turn in range(100):  # until the call is specialized
        Größe(turn == 99)


def decorate(function):
    @functools.wraps(function)
    def call(*arguments):
        return function(*arguments)

    return call


class Outer:
    class Inner:
        @staticmethod
        @decorate
        def call():
            return Outer().cached

    @functools.cached_property
    def cached(self):
        return self.plain

    @property
    def plain(self):
        return self.remembered()

    @classmethod
    @functools.lru_cache()
    def remembered(cls):
        return (lambda: 1)(), (lambda: park())()


def generates():
    def inner():
        yield park()

    def outer():
        yield from inner()

    return list(outer())


def awaits():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()

    asyncio.run(outer())


def jumps_lines():
    padding = "    x = [a for a in ()], 1, 2\n" * 100 + "\n" * 300
    source = f"def far():\n{padding}    for x in [1]:\n        park(\n{'#' * 9}\n)\nfar()"
    exec(compile(source, "générée\udcff.py", "exec"), {"park": park})


def stack_of(frame):
    while frame:
        code = frame.f_code
        yield [code.co_name, code.co_filename, frame.f_lineno, code.co_firstlineno]
        frame = frame.f_back


def main():
    if "fork" in sys.argv and os.fork():
        os.wait()
    gate.acquire()
    threads = [threading.Thread(target=target, daemon=True)
               for target in (constructs, Outer.Inner.call, generates, awaits, jumps_lines)]
    for thread in threads:
        thread.start()
        arrived.acquire()
        while sys._current_frames()[thread.ident].f_code is not park.__code__:
            time.sleep(0.001)
    frames = sys._current_frames()
    stacks = [list(stack_of(frames[thread.ident])) for thread in threads]
    print(json.dumps({"pid": os.getpid(), "stacks": stacks}), flush=True)
    gate.acquire()


main()
