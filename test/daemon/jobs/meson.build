unit_tests += [['pool', files('pool.c'), daemon_dep]]
