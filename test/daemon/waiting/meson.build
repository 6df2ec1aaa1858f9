unit_tests += [
  ['pacer', files('pacer.c'), daemon_dep],
  ['task-sampler', files('task-sampler.c'), daemon_dep],
  ['threads', files('threads.c'), daemon_dep],
]
