# The folders are layers, lowest first.
symbolizer_sources = files(
  'base/line-reader.c',
  'base/spans.c',
  'elf/debug-file.c',
  'elf/elf-file.c',
  'elf/frame-bounds.c',
  'elf/go-table.c',
  'elf/plt.c',
  'elf/symbol-table.c',
  'dwarf/dwarf-file.c',
  'dwarf/dwarf-index.c',
  'dwarf/line-table.c',
  'dwarf/unit.c',
  'cfi/cfi.c',
  'cfi/code.c',
  'cfi/jit-rules.c',
  'cfi/known-code.c',
  'cfi/lookahead-arm64.c',
  'cfi/lookahead-x86-64.c',
  'cfi/path-x86-64.c',
  'cfi/row.c',
  'modules/binary.c',
  'modules/interner.c',
  'modules/jit-map.c',
  'modules/kernel.c',
  'worker/cache.c',
  'worker/server.c',
)
symbolizer_needs = [
  common_dep,
  sandbox_dep,
  dependency('capstone', include_type: 'system'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libdeflate'),
  dependency('liblzma'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
symbolizer_dep = declare_dependency(
  link_with: static_library('symbolizer', symbolizer_sources, dependencies: symbolizer_needs),
  dependencies: symbolizer_needs,
)
symbolizer_main = files('worker/main.c')
