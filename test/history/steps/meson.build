unit_tests += [
  ['coarsen', files('coarsen.c', 'machine.c'), [steps_dep, query_dep]],
]
