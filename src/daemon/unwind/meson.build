daemon_sources += files('architecture.c', 'unwinder.c')
