unit_tests += [['formats', files('formats.c'), formats_dep]]
