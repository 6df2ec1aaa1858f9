cli_sources += files('export.c', 'verbs.c')
subdir('push')
