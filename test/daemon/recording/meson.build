unit_tests += [['sampler', files('sampler.c'), kernel_dep]]
unit_tests += [['pipeline', files('pipeline.c'), kernel_dep]]
unit_tests += [['waiters', files('waiters.c'), kernel_dep]]
made_up_names_dep = declare_dependency(dependencies: kernel_dep, link_args: '-Wl,--wrap=symbolizer_name')
unit_tests += [['memory-cap', files('memory-cap.c'), made_up_names_dep]]
