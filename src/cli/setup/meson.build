cli_sources += files('verbs.c')

install_data('perfsnap.bash', rename: 'perfsnap', install_dir: get_option('datadir') / 'bash-completion/completions')
