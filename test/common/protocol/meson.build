unit_tests += [['protocol', files('protocol.c'), common_dep]]
fuzz_targets += [['reply', files('../../fuzz/reply.c'), common_dep]]
