unit_tests += [
  ['coarsen', files('coarsen.c', 'machine.c'), [steps_dep, query_dep]],
  ['old-waits', files('old-waits.c', 'machine.c'), [steps_dep, query_dep]],
  ['sums', files('sums.c', 'machine.c'), [steps_dep, query_dep]],
]
