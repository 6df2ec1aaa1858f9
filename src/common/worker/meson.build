common_sources += files('message.c', 'symbolizer-protocol.c')

sandbox_needs = [dependency('libseccomp')]
sandbox_dep = declare_dependency(
  link_with: static_library('sandbox', 'sandbox.c', include_directories: includes, dependencies: sandbox_needs),
  dependencies: sandbox_needs,
)
