unit_tests += [['budget', files('budget.c'), daemon_dep]]
unit_tests += [['schedule', files('schedule.c'), daemon_dep]]
