cli_sources += files('export.c')
subdir('push')
