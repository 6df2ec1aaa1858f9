cli_sources += files(
  'client.c',
  'delivery.c',
  'manage.c',
  'record.c',
  'sampling.c',
  'snapshot.c',
  'status-json.c',
  'status.c',
  'target.c',
  'verbs.c',
)
