"""Works in each of the functions named, in a thread of its own, for some CPU time."""

import ctypes
import sys
import threading
import time
import zlib


def spin():
    for _ in range(5000):
        pass


def compare(*_):
    spin()
    return 0


def through_c():
    pointer = ctypes.c_void_p
    callback = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)(compare)
    ctypes.CDLL(None).bsearch(b"a", b"a", 1, 1, callback)


def without_gil(data=bytes(range(256)) * 1000):
    zlib.compress(data)


def generate(name):
    """Each function takes the addresses of the last, with its name, file and line table."""
    scope = {"spin": spin}
    exec(compile(f"def {name}_code(): spin()", f"<{name}>", "exec"), scope)
    scope.pop(f"{name}_code")()


def tick():
    generate("tick")


def tock():
    generate("tock")


def recompiles():
    tick(), tock()


def repeat(function):
    while time.thread_time() < float(sys.argv[1]):
        function()


threads = [threading.Thread(target=repeat, args=[globals()[name]]) for name in sys.argv[2:]]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
