xml_sources = files(
  'elements.c',
  'entry.c',
  'ids.c',
  'layout.c',
  'lineage.c',
  'loss.c',
  'reader.c',
  'sax.c',
  'sums.c',
  'tag.c',
  'text-writer.c',
  'timestamp.c',
  'usage.c',
  'waiting.c',
  'writer.c',
)
xml_sources += custom_target(
  input: meson.project_source_root() / 'schema/profile.xsd',
  output: 'schema.c',
  command: [find_program(meson.project_source_root() / 'schema/embed'), '@INPUT@'],
  capture: true,
)

xml_needs = [common_dep, sandbox_dep, stream_dep, dependency('libxml-2.0', include_type: 'system')]
xml_dep = declare_dependency(
  link_with: static_library('xml', xml_sources, dependencies: xml_needs),
  dependencies: xml_needs,
)
exporter_main = files('exporter-main.c')
