unit_tests += [['sampler', files('sampler.c'), kernel_dep]]
