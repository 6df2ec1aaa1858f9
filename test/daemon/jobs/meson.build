unit_tests += [['cpu-meter', files('cpu-meter.c'), daemon_dep]]
unit_tests += [['pool', files('pool.c'), daemon_dep]]
