version_script = meson.current_source_dir() / 'libperfsnap.map'

libperfsnap = shared_library(
  'perfsnap',
  'pmc.c',
  protocol_sources,
  include_directories: includes,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  dependencies: dependency('threads'),
  version: '1.0.0',
  install: true,
)
client_dep = declare_dependency(link_with: libperfsnap, include_directories: '.')

install_headers('perfsnap/pmc.h', subdir: 'perfsnap')
install_data('example.c', install_dir: get_option('datadir') / 'perfsnap', rename: 'libperfsnap-example.c')

import('pkgconfig').generate(
  libperfsnap,
  description: 'Administers and reads the performance counters of perfsnapd',
)

executable('libperfsnap-example', 'example.c', dependencies: client_dep)
