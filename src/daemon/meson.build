daemon_sources = []
daemon_needs = [common_dep, dependency('libsystemd')]
subdir('archive')
subdir('control')
subdir('counters')
subdir('events')
subdir('jobs')
subdir('machine')
subdir('naming')
subdir('processes')
subdir('recording')
subdir('rings')
subdir('service')
subdir('settings')
subdir('tracing')
subdir('unwind')
subdir('windows')

daemon_dep = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_needs),
  dependencies: daemon_needs,
)
