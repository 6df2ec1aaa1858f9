xml_sources = files(
  'building/audit.c',
  'building/builder.c',
  'building/counts.c',
  'building/element.c',
  'building/heading.c',
  'building/ids.c',
  'building/processes.c',
  'building/symbols.c',
  'input.c',
  'parsing/sax.c',
  'parsing/scanner.c',
  'parsing/tag.c',
  'reader.c',
  'sink.c',
  'timestamp.c',
  'writer.c',
  'writing/layout.c',
  'writing/markup.c',
)
xml_sources += custom_target(
  input: meson.project_source_root() / 'schema/profile.xsd',
  output: 'schema.c',
  command: [find_program(meson.project_source_root() / 'schema/embed'), '@INPUT@'],
  capture: true,
)

xml_needs = [
  common_dep,
  sandbox_dep,
  dependency('libxml-2.0', include_type: 'system'),
  dependency('libdeflate'),
  dependency('libisal'),
  dependency('zlib'),
]
xml_dep = declare_dependency(
  link_with: static_library('xml', xml_sources, dependencies: xml_needs),
  dependencies: xml_needs,
)
exporter_main = files('exporter-main.c')
