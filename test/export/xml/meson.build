fuzz_targets += [['xml', files('../../fuzz/xml.c'), cli_dep]]
