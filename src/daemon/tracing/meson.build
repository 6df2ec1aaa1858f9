daemon_sources += files('inquirer.c', 'sites.c', 'trace.c')
