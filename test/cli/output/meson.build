unit_tests += [['output-file', files('file.c'), cli_dep]]
