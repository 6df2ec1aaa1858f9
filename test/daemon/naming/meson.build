fuzz_targets += [['symbolizer-answer', files('../../fuzz/symbolizer-answer.c'), daemon_dep]]
