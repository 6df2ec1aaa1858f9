unit_tests += [['merge', files('merge.c'), kernel_dep]]
fuzz_targets += [['ring-records', files('../../fuzz/ring-records.c'), daemon_dep]]
