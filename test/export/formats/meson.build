unit_tests += [['formats', files('formats.c'), formats_dep]]
fuzz_targets += [['pprof', files('../../fuzz/pprof.c'), readers_dep]]
