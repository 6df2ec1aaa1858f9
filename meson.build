project(
  'perfsnap',
  'c',
  version: '1.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-fno-common',
    '-fstack-protector-strong',
    '-fvisibility=hidden',
    '-Wduplicated-cond',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wlogical-op',
    '-Wmissing-prototypes',
    '-Wold-style-definition',
    '-Wpointer-arith',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-format-truncation',  # snprintf() is how text is cut on purpose
  ),
  language: 'c',
)

worker_dir = get_option('libexecdir') / 'perfsnap'

config = configuration_data()
config.set_quoted('PERFSNAP_VERSION', meson.project_version())
config.set_quoted('PERFSNAP_PREFIX', get_option('prefix'))
config.set_quoted('PERFSNAP_BINDIR', get_option('bindir'))
config.set_quoted('PERFSNAP_SBINDIR', get_option('sbindir'))
config.set_quoted('PERFSNAP_WORKERDIR', worker_dir)
configure_file(output: 'config.h', configuration: config)
includes = include_directories('.', 'src')

subdir('src/common')
subdir('src/client')
subdir('src/history')
subdir('src/export')
subdir('src/symbolizer')
subdir('src/daemon')
subdir('src/query')
subdir('src/cli')

# The programs lie side by side in the build folder, where they find each other.
programs = {}
foreach program : [
  ['perfsnapd', daemon_main, daemon_dep, get_option('sbindir')],
  ['perfsnap', cli_main, cli_dep, get_option('bindir')],
  ['perfsnap-exporter', exporter_main, [xml_dep, encoding_dep], worker_dir],
  ['perfsnap-history', history_main, [history_dep, sandbox_dep], worker_dir],
  ['perfsnap-symbolizer', symbolizer_main, symbolizer_dep, worker_dir],
]
  programs += {
    program[0]: executable(
      program[0],
      program[1],
      dependencies: program[2],
      install: true,
      install_dir: program[3],
    ),
  }
endforeach

subdir('schema')
subdir('systemd')
subdir('man')
if get_option('tests')
  subdir('test')
  subdir('bench')
endif
