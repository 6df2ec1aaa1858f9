symbolizer_sources += files(
  'kept-blocks.c',
  'memory.c',
  'names.c',
  'reader.c',
  'runtimes.c',
  'shared-bytes.c',
  'symbols.c',
)

# HotSpot
symbolizer_sources += files(
  'java/code-cache.c',
  'java/frames-arm64.c',
  'java/frames-x86-64.c',
  'java/java.c',
  'java/methods.c',
  'java/reuse.c',
  'java/scopes.c',
  'java/vm-structs.c',
)

# node
symbolizer_sources += files(
  'node/code.c',
  'node/function.c',
  'node/heap.c',
  'node/layout.c',
  'node/scripts.c',
  'node/node.c',
)

# PHP
symbolizer_sources += files('php/names.c', 'php/php.c')

# CPython
symbolizer_sources += files(
  'python/code.c',
  'python/layout.c',
  'python/line-table.c',
  'python/objects.c',
  'python/python.c',
  'python/qualified-name.c',
)
