xml_sources = files(
  'function-name.c',
  'layout.c',
  'markup.c',
  'sink.c',
  'timestamp.c',
  'writer.c',
)
xml_needs = [common_dep, sandbox_dep, dependency('libxml-2.0', include_type: 'system'), dependency('zlib')]
xml_dep = declare_dependency(
  link_with: static_library('xml', xml_sources, dependencies: xml_needs),
  dependencies: xml_needs,
)
exporter_main = files('exporter-main.c')
