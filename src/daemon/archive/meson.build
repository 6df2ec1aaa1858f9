daemon_sources += files(
  'archive.c',
  'exporter.c',
  'folders.c',
  'memo.c',
  'retention.c',
  'store.c',
)
