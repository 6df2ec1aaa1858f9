daemon_sources += files('config-file.c', 'flags.c', 'recording-options.c', 'settings.c', 'values.c')

inih_dep = dependency('inih')
daemon_needs += inih_dep
if cc.has_header_symbol('ini.h', 'ini_max_line', dependencies: inih_dep)
  daemon_needs += declare_dependency(compile_args: '-DHAVE_INI_OPTIONS')
endif

install_data('perfsnap.conf', install_dir: get_option('datadir') / 'perfsnap')
