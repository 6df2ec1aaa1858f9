unit_tests += [
  ['maps', files('maps.c'), daemon_dep],
  ['pinned-file', files('pinned-file.c'), daemon_dep],
  ['processes', files('processes.c'), daemon_dep],
]
