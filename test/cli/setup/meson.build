unit_tests += [['findings', files('findings.c'), cli_dep]]
