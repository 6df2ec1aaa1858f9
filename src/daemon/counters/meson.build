daemon_sources += files(
  'allocation.c',
  'requests.c',
  'state.c',
  'table.c',
)
