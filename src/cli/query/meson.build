cli_sources += files('code-index.c', 'snapshots.c', 'validate.c')

subdir('annotate')
subdir('diff')
subdir('report')
subdir('selection')
