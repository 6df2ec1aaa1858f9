daemon_sources += files(
  'archive.c',
  'exporter.c',
  'files.c',
  'folders.c',
  'ledger.c',
  'name.c',
  'retention.c',
  'store.c',
  'workshop.c',
)
