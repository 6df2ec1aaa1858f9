unit_tests += [
  ['pacer', files('pacer.c'), daemon_dep],
  ['task-sampler', files('task-sampler.c'), daemon_dep],
  ['threads', files('threads.c'), daemon_dep],
]
if has_bpf
  unit_tests += [['kernel-types', files('kernel-types.c'), daemon_dep]]
endif
