daemon_sources += files(
  'counts.c',
  'heading.c',
  'ledger.c',
  'review.c',
  'spool-file.c',
  'window-spool.c',
  'window.c',
)
