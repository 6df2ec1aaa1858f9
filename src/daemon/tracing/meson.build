daemon_sources += files('inquirer.c', 'reaches.c', 'sites.c', 'trace.c')
