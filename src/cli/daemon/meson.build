cli_sources += files('client.c', 'target.c', 'verbs.c')
