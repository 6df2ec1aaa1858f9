unit_tests += [['daemon-paths', files('paths.c'), [cli_dep, daemon_dep]]]
