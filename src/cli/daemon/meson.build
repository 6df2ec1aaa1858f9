cli_sources += files(
  'client.c',
  'delivery.c',
  'manage.c',
  'paths.c',
  'record.c',
  'sampling.c',
  'snapshot.c',
  'status-json.c',
  'status.c',
  'target.c',
  'top-screen.c',
  'top-view.c',
  'top.c',
)
cli_needs += dependency('ncursesw', include_type: 'system')
