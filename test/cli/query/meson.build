fuzz_targets += [['when', files('../../fuzz/when.c'), cli_dep]]
unit_tests += [
  ['measure', files('measure.c'), cli_dep],
  ['selection', files('selection.c') + random_profile, cli_dep],
  ['when', files('when.c'), cli_dep],
]
