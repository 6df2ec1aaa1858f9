lowdown = find_program('lowdown', required: false)
if not lowdown.found()
  subdir_done()
endif

render = [find_program('render.py'), '--lowdown', lowdown, '--version', meson.project_version()]

# A cross build cannot ask the program for its help, so there the page only refers to that.
verbs = meson.can_run_host_binaries() ? ['--program', programs['perfsnap']] : []

# Rows of [page, source, options].
pages = [
  ['perfsnap.1', 'perfsnap.1.md', verbs],
  ['perfsnapd.8', 'perfsnapd.8.md', []],
  ['libperfsnap.3', 'libperfsnap.3.md', []],
  ['pmc_enable.3', 'pmc_enable.3.md', []],
  ['perfsnap.conf.5', '../docs/settings.md', ['--summary', 'the settings of perfsnapd']],
  ['perfsnap-xml.5', '../docs/xml.md', ['--summary', 'the format of snapshots']],
  ['perfsnap-protocol.7', '../docs/protocol.md', ['--summary', 'the control socket of perfsnapd']],
]

foreach row : pages
  custom_target(
    input: row[1],
    output: row[0],
    command: [render, row[2], '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir') / 'man' + row[0].split('.')[-1],
  )
endforeach

install_symlink('pmc_disable.3', pointing_to: 'pmc_enable.3', install_dir: get_option('mandir') / 'man3')
foreach call : ['allocate_cpu', 'allocate_process', 'close', 'error', 'list', 'open', 'read', 'release', 'start', 'stop']
  install_symlink(f'pmc_@call@.3', pointing_to: 'libperfsnap.3', install_dir: get_option('mandir') / 'man3')
endforeach
