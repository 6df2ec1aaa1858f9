unit_tests += [['settings', files('settings.c'), daemon_dep]]
fuzz_targets += [['settings', files('../../fuzz/settings.c'), daemon_dep]]
