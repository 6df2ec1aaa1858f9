cli_sources = files('verb.c')
cli_needs = [common_dep, xml_dep, formats_dep]
subdir('convert')
subdir('counters')
subdir('daemon')
subdir('names')
subdir('output')
subdir('query')
subdir('setup')

cli_main = files('main.c')
cli_dep = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_needs),
  dependencies: cli_needs,
)
