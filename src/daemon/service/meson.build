daemon_sources += files(
  'always-on.c',
  'client-recording.c',
  'cost.c',
  'journal.c',
  'metrics.c',
  'privilege.c',
  'relay.c',
  'requests.c',
  'schedule.c',
  'service.c',
  'status.c',
  'waiters.c',
)
daemon_needs += dependency('libcap')
daemon_main = files('main.c')
