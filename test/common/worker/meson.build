unit_tests += [['sandbox', files('sandbox.c'), sandbox_dep]]
