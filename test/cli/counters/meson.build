unit_tests += [['stat-estimates', files('estimates.c'), cli_dep]]
