store_sources = files(
  'add.c',
  'ageing.c',
  'contents.c',
  'database.c',
  'forget.c',
  'inventory.c',
  'layout.c',
  'maintain.c',
  'packing.c',
      'reader.c',
  'sampled.c',
  'stretch.c',
  'writer-state.c',
  'writer.c',
)
store_needs = [common_dep, encoding_dep, steps_dep, dependency('sqlite3', version: '>= 3.31')]
history_dep = declare_dependency(
  link_with: static_library('history-store', store_sources, dependencies: store_needs),
  dependencies: store_needs,
)
