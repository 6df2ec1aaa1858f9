waiting_sources = files(
  'pacer.c',
  'pass.c',
  'proc-source.c',
  'stack-copier.c',
  'syscalls.c',
  'target.c',
  'task-sampler.c',
  'threads.c',
)
waiting_sources += files(has_bpf ? 'bpf-source.c' : 'bpf-disabled.c')
