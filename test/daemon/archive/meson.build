unit_tests += [['archive', files('archive.c'), daemon_dep]]
fuzz_targets += [['archive-names', files('../../fuzz/archive-names.c'), daemon_dep]]
