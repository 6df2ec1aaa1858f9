cli_sources += files('advice.c', 'verbs.c')
