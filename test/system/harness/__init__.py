"""What all tests of the real programs share."""

from .commands import (BUILD, PATIENCE_S, PROGRAMS, ROOT, SCHEMA, Children, children_of,
                       compile_program, copy_programs, cpu_seconds, flood_with_changes, frozen,
                       mounted, paranoid_level, perfsnap, remove_folder, run, wait_until)
from .daemon import Daemon, ask, values_in
from .history import await_history, starts_in_history, stretches_in
from .snapshot import Snapshot, sequence_of, snapshots_in

__all__ = [
    "BUILD", "PATIENCE_S", "PROGRAMS", "ROOT", "SCHEMA", "Children", "Daemon", "Snapshot", "ask",
    "await_history", "children_of", "compile_program", "copy_programs", "cpu_seconds",
    "flood_with_changes", "frozen", "mounted", "paranoid_level", "perfsnap", "remove_folder",
    "run", "sequence_of", "snapshots_in", "starts_in_history", "stretches_in", "values_in",
    "wait_until",
]
