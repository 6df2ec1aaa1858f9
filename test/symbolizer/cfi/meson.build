unit_tests += [['cfi', files('cfi.c', 'image.c'), symbolizer_dep]]
unit_tests += [['jit-rules', files('jit-rules.c', 'image.c'), symbolizer_dep]]
fuzz_targets += [['cfi', files('../../fuzz/cfi.c', 'image.c'), symbolizer_dep]]
