unit_tests += [
  ['counter-state', files('state.c'), daemon_dep],
  ['counter-table', files('table.c'), daemon_dep],
]
fuzz_targets += [['counter-state', files('../../fuzz/counter-state.c'), daemon_dep]]
