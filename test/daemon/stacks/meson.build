unit_tests += [['resolve', files('resolve.c'), daemon_dep]]
unit_tests += [['script-frames', files('script-frames.c'), daemon_dep]]
unit_tests += [['unwinder', files('unwinder.c'), daemon_dep]]
fuzz_targets += [['unwinder', files('../../fuzz/unwinder.c'), daemon_dep]]
tracee = host_machine.cpu_family() == 'x86_64' ? 'tracee-x86-64.c' : 'tracee-arm64.c'
executable('unwind-stepper', 'stepper.c', tracee, dependencies: [daemon_dep, symbolizer_dep])
