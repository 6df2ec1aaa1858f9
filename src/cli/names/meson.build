cli_sources += files('advice.c', 'debug-store.c', 'fill-in.c', 'symbolize.c')
cli_needs += [symbolizer_dep, dependency('dl'), dependency('libdebuginfod').partial_dependency(compile_args: true)]
