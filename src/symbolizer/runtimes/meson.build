symbolizer_sources += files('memory.c', 'names.c', 'runtimes.c', 'symbols.c')

# HotSpot

# node

# PHP

# CPython
