install_data('profile.xsd', install_dir: get_option('datadir') / 'perfsnap')
