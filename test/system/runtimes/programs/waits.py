"""Has threads wait for a lock, a socket and the GIL, until its input ends."""

import ctypes
import socket
import sys
import threading
import time

lock = threading.Lock()
ours, theirs = socket.socketpair()


def for_lock():
    lock.acquire()


def for_socket():
    ours.recv(1)


def for_gil():
    while True:
        time.sleep(0.001)


lock.acquire()
for target in (for_lock, for_socket, for_gil):
    threading.Thread(target=target, daemon=True).start()
time.sleep(0.1)
ctypes.PyDLL(None).read(sys.stdin.fileno(), ctypes.create_string_buffer(1), 1)  # keeps the GIL
