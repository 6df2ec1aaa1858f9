fuzz_targets += [['spool', files('../../fuzz/spool.c'), common_dep]]
