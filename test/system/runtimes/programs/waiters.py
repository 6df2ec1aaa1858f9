"""Threads that each wait in one way. A function is named for its kind of wait."""

import concurrent.futures
import os
import queue
import socket
import subprocess
import threading
import time

held = threading.Lock()
listener = socket.create_server(("127.0.0.1", 0))


def lock_acquire():
    with held:
        pass


def lock_semaphore():
    threading.Semaphore(0).acquire()


def idle_queue():
    queue.Queue().get()


def idle_simple_queue():
    queue.SimpleQueue().get()


def idle_event():
    threading.Event().wait()


def other_future():
    concurrent.futures.Future().result()


def network_reply():
    socket.create_connection(listener.getsockname()).makefile().readline()


def child_output():
    subprocess.run(["cat"], stdin=os.pipe()[0], capture_output=True, check=False)


def sleep_a_while():
    time.sleep(3600)


held.acquire()
pool = concurrent.futures.ThreadPoolExecutor()
pool.submit(int).result()
for function in (lock_acquire, lock_semaphore, idle_queue, idle_simple_queue, idle_event,
                 other_future, network_reply, child_output):
    threading.Thread(target=function).start()
sleep_a_while()
