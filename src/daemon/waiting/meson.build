waiting_sources = files(
  'pacer.c',
  'pass.c',
  'proc-source.c',
  'schedstat.c',
  'stack-copier.c',
  'syscalls.c',
  'target.c',
  'task-sampler.c',
  'threads.c',
)

libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'))
clang = find_program('clang', native: true, required: get_option('bpf'))
if not (libbpf.found() and clang.found())
  waiting_sources += files('bpf-disabled.c')
  subdir_done()
endif

# -g makes the BTF that libbpf relocates by. scripts/stages.sh gives clang-tidy the same flags.
bpf_object = custom_target(
  input: 'bpf/tasks.bpf.c',
  output: 'tasks.bpf.o',
  depfile: 'tasks.bpf.d',
  command: [
    clang,
    ['-target', 'bpf', '-std=gnu11', '-ffreestanding', '-O2', '-g', '-fdebug-compilation-dir=.'],
    ['-Wall', '-Wextra', get_option('werror') ? '-Werror' : []],
    '-D__@0@__'.format(host_machine.cpu_family()),
    ['-I', meson.project_source_root() / 'src', '-idirafter', libbpf.get_variable('includedir')],
    '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()),
    ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
waiting_sources += files('bpf-source.c')
waiting_sources += custom_target(
  input: bpf_object,
  output: 'bpf-program.c',
  command: [find_program('bpf/embed'), '@INPUT@'],
  capture: true,
)
