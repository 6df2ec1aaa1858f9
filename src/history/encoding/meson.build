encoding_sources = files('check.c', 'compress.c', 'decode.c', 'encode.c', 'format.c', 'order.c', 'section.c')
encoding_needs = [common_dep, dependency('libzstd')]
encoding_dep = declare_dependency(
  link_with: static_library('encoding', encoding_sources, dependencies: encoding_needs),
  dependencies: encoding_needs,
)
