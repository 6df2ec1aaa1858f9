unit_tests += [['control-server', files('rig.c', 'server.c'), daemon_dep]]
fuzz_targets += [['request', files('../../fuzz/request.c', 'rig.c'), daemon_dep]]
