unit_tests += [['merge', files('merge.c'), kernel_dep]]
unit_tests += [['ring-sizes', files('ring-sizes.c'), daemon_dep]]
fuzz_targets += [['ring-records', files('../../fuzz/ring-records.c'), daemon_dep]]
unit_tests += [['clock-period', files('clock-period.c'), daemon_dep]]
