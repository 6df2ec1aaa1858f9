unit_tests += [
  ['accounting', files('accounting.c'), daemon_dep],
  ['hierarchies', files('hierarchies.c'), daemon_dep],
  ['resource-monitor', files('monitor.c'), daemon_dep],
]
