fuzz_targets += [['when', files('../../fuzz/when.c'), cli_dep]]
unit_tests += [
  ['measure', files('diff/measure.c'), cli_dep],
  ['selection', files('selection/selection.c') + random_profile, cli_dep],
  ['when', files('selection/when.c'), cli_dep],
]
