subdir('cfi')

symbolizer_sources = files(
  'binary.c',
  'dwarf/dwarf-file.c',
  'dwarf/dwarf-index.c',
  'dwarf/line-table.c',
  'dwarf/unit.c',
  'elf/debug-file.c',
  'elf/elf-file.c',
  'elf/frame-bounds.c',
  'elf/go-table.c',
  'elf/plt.c',
  'elf/symbol-table.c',
  'jit-map.c',
  'kernel.c',
  'lines.c',
  'interner.c',
  'spans.c',
  'worker/cache.c',
  'worker/server.c',
)
symbolizer_needs = [
  common_dep,
  sandbox_dep,
  dependency('libdw'),
  dependency('libelf'),
  dependency('libdeflate'),
  dependency('liblzma'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
symbolizer_dep = declare_dependency(
  link_with: static_library('symbolizer', symbolizer_sources, cfi_sources, dependencies: symbolizer_needs),
  dependencies: symbolizer_needs,
)
symbolizer_main = files('worker/main.c')
