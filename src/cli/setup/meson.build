cli_sources += files(
  'checks-kernel.c',
  'checks-service.c',
  'checks-status.c',
  'doctor.c',
  'facts.c',
  'findings.c',
)

install_data('perfsnap.bash', rename: 'perfsnap', install_dir: get_option('datadir') / 'bash-completion/completions')
