daemon_sources += files(
  'archive.c',
  'exporter.c',
  'folders.c',
  'memo.c',
  'name.c',
  'retention.c',
  'store.c',
)
