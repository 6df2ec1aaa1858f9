xml_needs = [common_dep, dependency('libxml-2.0', include_type: 'system'), dependency('zlib')]
xml_dep = declare_dependency(
  link_with: static_library('xml', files('function-name.c', 'timestamp.c'), dependencies: xml_needs),
  dependencies: xml_needs,
)
exporter_main = files()
