daemon_sources += files('merge.c', 'record.c', 'ring.c')
