unit_tests += [['sampler', files('sampler.c'), kernel_dep]]
unit_tests += [['pipeline', files('pipeline.c'), kernel_dep]]
unit_tests += [['waiters', files('waiters.c'), kernel_dep]]
