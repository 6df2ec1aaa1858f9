stream_needs = [common_dep, dependency('libdeflate'), dependency('zlib')]
stream_dep = declare_dependency(
  link_with: static_library('stream', 'input.c', 'output.c', 'utf8.c', dependencies: stream_needs),
  dependencies: stream_needs,
)
