symbolizer_sources += files('memory.c', 'names.c', 'runtimes.c', 'symbols.c')

# HotSpot

# node

# PHP
symbolizer_sources += files('php/php-names.c', 'php/php.c')

# CPython
symbolizer_sources += files(
  'python/code.c',
  'python/layout.c',
  'python/line-table.c',
  'python/objects.c',
  'python/python.c',
)
