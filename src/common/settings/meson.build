common_sources += files('syntax.c')

inih_dep = dependency('inih')
common_needs += inih_dep
if cc.has_header_symbol('ini.h', 'ini_max_line', dependencies: inih_dep)
  common_needs += declare_dependency(compile_args: '-DHAVE_INI_OPTIONS')
endif
