"""Usage: prefork.py WORKERS PAUSE_SECONDS

Each worker compiles a function of its own after the fork, so all have theirs at the same address.
"""

import os
import sys
import time

SOURCE = """
def job_{:03}():
    for _ in range(100000):
        pass
"""


def serve(number):
    namespace = {}
    exec(compile(SOURCE.format(number), "job.py", "exec"), namespace)
    job = namespace[f"job_{number:03}"]
    with open("/proc/self/comm", "w") as name:
        name.write(job.__name__)
    while True:
        job()
        time.sleep(float(sys.argv[2]))


for number in range(int(sys.argv[1])):
    if os.fork() == 0:
        serve(number)
time.sleep(3600)
