daemon_sources += files('config-file.c', 'flags.c', 'recording-options.c', 'settings.c', 'values.c')

install_data('perfsnap.conf', install_dir: get_option('datadir') / 'perfsnap')
