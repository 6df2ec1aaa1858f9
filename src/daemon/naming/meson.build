daemon_sources += files(
  'answer.c',
  'broker.c',
  'catch.c',
  'detached.c',
  'errand.c',
  'session.c',
  'subject.c',
  'symbolizer.c',
  'user.c',
  'worker.c',
)
daemon_needs += sandbox_dep
