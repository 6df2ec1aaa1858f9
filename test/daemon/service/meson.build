unit_tests += [['schedule', files('schedule.c'), daemon_dep]]
