fuzz_targets += [['when', files('../../fuzz/when.c'), cli_dep]]
