"""Compiles, runs and drops new functions without end."""

import itertools

for number in itertools.count():
    source = f"def function_{number}():\n    for _ in range(20000): pass\nfunction_{number}()"
    exec(compile(source, f"<generated {number}>", "exec"), {})
