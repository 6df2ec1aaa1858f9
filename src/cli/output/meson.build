cli_sources += files('file.c', 'json.c', 'progress.c', 'table.c', 'terminal.c')
cli_needs += [dependency('jansson'), cc.find_library('m')]
