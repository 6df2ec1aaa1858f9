readers_sources = files(
  'builder.c',
  'detect.c',
  'folded.c',
  'opreport-tables.c',
  'opreport.c',
  'pprof-code.c',
  'pprof-file.c',
  'pprof-pruning.c',
  'pprof.c',
)
readers_needs = [formats_dep, demangle_dep]
readers_dep = declare_dependency(
  link_with: static_library('readers', [readers_sources, pprof_messages[1]], dependencies: readers_needs),
  dependencies: readers_needs,
)
