unit_tests += [['script-sampler', files('script-sampler.c'), daemon_dep]]
