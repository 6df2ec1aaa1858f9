"""Checks snapshots against a program whose true number of samples is known."""

import harness

EVENT = "syscalls:sys_enter_sched_rr_get_interval"
WITH_TRACEFS = harness.mounted("-t tracefs none /sys/kernel/tracing")

# Snapshots give their times in whole milliseconds.
ROUNDING_S = 0.002


def span(snapshot):
    return [edge.timestamp() for edge in snapshot.span]


class Ticker:
    def __init__(self, work, spawn):
        self.log = work / "ticks"
        with open(self.log, "w") as log:
            self.pid = spawn(harness.compile_program(work / "ticker", "ticker.c"), stdout=log).pid

    def between(self, start, end):
        """How many ticks surely fell in the span, and how many may have."""
        lines = self.log.read_text().split("\n")[:-1]
        ticks = [[float(word) for word in line.split()] for line in lines]
        ticks.append([ticks[-1][1] if ticks else 0, float("inf")])  # one may be under way
        surely = sum(start + ROUNDING_S < a and b < end - ROUNDING_S for a, b in ticks)
        maybe = sum(start - ROUNDING_S <= b and a <= end + ROUNDING_S for a, b in ticks)
        return surely, maybe

    def samples_in(self, snapshot):
        return sum(stack.samples for stack in snapshot.stacks(pid=self.pid))
