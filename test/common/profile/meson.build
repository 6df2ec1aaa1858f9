unit_tests += [['catalog', files('catalog.c'), common_dep]]
