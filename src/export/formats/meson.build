pprof_messages = custom_target(input: 'pprof.proto', output: protoc_output, command: protoc_command)
otlp_messages = custom_target(input: 'otlp.proto', output: protoc_output, command: protoc_command)

page_header = custom_target(
  output: 'page.h',
  command: [find_program('python3'), files('page/embed.py', 'page/page.html')],
  depend_files: files(
    'page/address.js',
    'page/cgroups.js',
    'page/colours.js',
    'page/controls.js',
    'page/data.js',
    'page/details.js',
    'page/dom.js',
    'page/events.js',
    'page/findings.js',
    'page/flame.js',
    'page/format.js',
    'page/frames.js',
    'page/gestures.js',
    'page/lanes.js',
    'page/layout.js',
    'page/lines.js',
    'page/load.js',
    'page/main.js',
    'page/measure.js',
    'page/page.css',
    'page/processes.js',
    'page/scale.js',
    'page/state.js',
    'page/summary.js',
    'page/table.js',
    'page/timeline.css',
    'page/timeline.js',
    'page/unpack.js',
    'page/verdicts.js',
    'page/view.js',
  ),
  capture: true,
)

formats_sources = files(
  'bounded-merge.c',
  'call-tree.c',
  'csv.c',
  'display-name.c',
  'folded.c',
  'html.c',
  'opreport-cells.c',
  'opreport.c',
  'otlp-dictionary.c',
  'otlp-resources.c',
  'otlp.c',
  'page-notes.c',
  'page-rows.c',
  'page-verdicts.c',
  'pprof.c',
  'rare-functions.c',
  'redact.c',
)
formats_needs = [xml_dep, steps_dep, protobuf_dep]
formats_dep = declare_dependency(
  link_with: static_library(
    'formats',
    [formats_sources, page_header, pprof_messages, otlp_messages],
    dependencies: formats_needs,
  ),
  dependencies: formats_needs,
)
