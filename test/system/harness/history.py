"""Looks into a history with none of perfsnap's own code."""

import contextlib
import datetime
import gzip
import re
import sqlite3

from .commands import wait_until


def stretches_in(state):
    return sorted(state.glob("history/*/*.db"))


def starts_in_history(state):
    """In nanoseconds, of the windows that have a length: the others cannot be told apart."""
    starts = []
    for path in stretches_in(state):
        # A path through /proc/PID/root would not survive SQLite's resolving of links.
        content = bytearray(path.read_bytes())
        content[18:20] = b"\1\1"  # Not in WAL mode, which a database in memory lacks.
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(content)
            rows = database.execute(
                "SELECT start_ns FROM windows WHERE NOT is_erased AND end_ns > start_ns")
            starts += [start for (start,) in rows]
    return sorted(starts)


def starts_of_snapshots(paths):
    spans = [re.search(r' start="(.+?)" end="(.+?)"', gzip.decompress(path.read_bytes()).decode())
             for path in paths]
    return sorted(round(datetime.datetime.fromisoformat(span[1]).timestamp() * 1000) * 10**6
                  for span in spans if span[1] != span[2])


def await_history(daemon):
    """Returns once the history holds each of the daemon's snapshots once, and nothing else."""
    def agrees():
        with contextlib.suppress(OSError, sqlite3.Error):
            wanted = starts_of_snapshots(daemon.snapshot_paths())
            return (starts_in_history(daemon.state) == wanted
                    and daemon.figure("history_store_waiting") == 0)

    wait_until(agrees, "a history that agrees with the snapshots")
