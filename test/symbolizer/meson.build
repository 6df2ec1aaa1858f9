subdir('cfi')
subdir('runtimes')

foreach name : ['interner', 'jit-times', 'needs', 'spans', 'text-tables']
  unit_tests += [[name, files(name + '.c'), symbolizer_dep]]
endforeach
split_dwarf_dep = declare_dependency(
  compile_args: ['-g', '-gsplit-dwarf', '-fno-lto'],
  dependencies: symbolizer_dep,
)
unit_tests += [['dwarf-index', files('dwarf-index.c'), split_dwarf_dep]]
dwarf_dep = declare_dependency(
  compile_args: ['-g', '-fno-lto', '-fno-asynchronous-unwind-tables', '-fno-unwind-tables'],
  dependencies: symbolizer_dep,
)
unit_tests += [['file-tables', files('file-tables.c'), dwarf_dep]]
foreach name : ['cache-file', 'elf-file', 'go-table', 'jit-dump', 'jit-map', 'kallsyms']
  fuzz_targets += [[name, files('../fuzz' / name + '.c'), symbolizer_dep]]
endforeach

executable('name-addresses', 'name-addresses.c', dependencies: symbolizer_dep)
executable(
  'faulty-symbolizer',
  [symbolizer_main, 'faults.c'],
  dependencies: symbolizer_dep,
  link_args: '-Wl,--wrap=binary_open',
)
