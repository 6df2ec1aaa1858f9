cli_sources += files(
  'coverage.c',
  'filter.c',
  'idle.c',
  'inventory.c',
  'match.c',
  'merge.c',
  'prefetch.c',
  'selection.c',
  'snapshot-folder.c',
  'span.c',
  'visit.c',
  'when.c',
)
