cli_sources += files(
  'inventory.c',
  'selection.c',
  'snapshot-folder.c',
  'span.c',
  'validate.c',
  'verbs.c',
  'when.c',
)
