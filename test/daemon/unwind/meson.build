unit_tests += [['unwinder', files('unwinder.c'), daemon_dep]]
fuzz_targets += [['unwinder', files('../../fuzz/unwinder.c'), daemon_dep]]
if host_machine.cpu_family() == 'x86_64'
  executable('unwind-stepper', 'stepper.c', dependencies: [daemon_dep, symbolizer_dep])
endif
