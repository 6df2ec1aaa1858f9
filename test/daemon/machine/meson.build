unit_tests += [['ring-sizes', files('ring-sizes.c'), daemon_dep]]
