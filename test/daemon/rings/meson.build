unit_tests += [['merge', files('merge.c'), kernel_dep]]
