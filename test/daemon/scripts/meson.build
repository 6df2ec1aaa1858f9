unit_tests += [['script-sampler', files('script-sampler.c'), daemon_dep]]
fuzz_targets += [['walk-plan', files('../../fuzz/walk-plan.c'), common_dep]]
