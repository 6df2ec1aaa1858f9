fuzz_targets += [['spool', files('../../fuzz/spool.c'), common_dep]]
unit_tests += [['spool', files('spool.c'), common_dep]]
unit_tests += [['wait-kind', files('wait-kind.c'), common_dep]]
