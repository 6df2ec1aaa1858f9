unit_tests += [
  ['cgroup-tracker', files('cgroup-tracker.c'), daemon_dep],
  ['lineage-tracker', files('lineage-tracker.c'), daemon_dep],
  ['maps', files('maps.c'), daemon_dep],
  ['pinned-file', files('pinned-file.c'), daemon_dep],
  ['processes', files('processes.c'), daemon_dep],
]
