daemon_sources += files('files.c')
