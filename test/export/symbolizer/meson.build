foreach name : ['elf-file', 'go-table', 'jit-map', 'kallsyms']
  fuzz_targets += [[name, files('../../fuzz' / name + '.c'), symbolizer_dep]]
endforeach

executable('name-addresses', 'name-addresses.c', dependencies: symbolizer_dep)
