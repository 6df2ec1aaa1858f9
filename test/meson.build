# Each folder adds rows of [name, sources, dependencies] to these.
unit_tests = []
fuzz_targets = []

check_dep = dependency('check')
unit_dep = declare_dependency(
  link_with: static_library('unit', 'support/unit.c', dependencies: [check_dep, common_dep]),
  include_directories: include_directories('.'),
  dependencies: [check_dep, common_dep],
)

kernel_dep = declare_dependency(
  link_with: static_library(
    'kernel',
    'support/kernel.c',
    include_directories: include_directories('.'),
    dependencies: daemon_dep,
  ),
  include_directories: include_directories('.'),
  dependencies: daemon_dep,
)

subdir('common')
subdir('client')
subdir('daemon')
subdir('history')
subdir('export')
subdir('symbolizer')
subdir('query')
subdir('cli')

foreach row : unit_tests
  test(
    row[0],
    executable('test-' + row[0], row[1], dependencies: [unit_dep, row[2]]),
    suite: 'unit',
    workdir: meson.current_source_dir(),
    timeout: 300,
  )
endforeach

subdir('fuzz')

# A daemon whose calls can be made to fail, one at a time.
fault_links = []
foreach name : '''malloc calloc reallocarray strdup strndup mmap64 pthread_create open64 openat64
    opendir fdopendir memfd_create eventfd epoll_create1 socket socketpair read pread64 write pwrite64
    sendmsg recvmsg fsync fdatasync linkat renameat unlinkat'''.split()
  fault_links += '-Wl,--wrap=' + name
endforeach
executable(
  'perfsnapd-with-faults',
  daemon_main,
  'support/faults.c',
  dependencies: daemon_dep,
  link_args: fault_links,
)
