unit_tests += [['cfi', files('cfi.c', 'image.c'), cfi_dep]]
fuzz_targets += [['cfi', files('../../fuzz/cfi.c', 'image.c'), cfi_dep]]
