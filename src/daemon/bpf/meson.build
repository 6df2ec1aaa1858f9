libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'))
clang = find_program('clang', native: true, required: get_option('bpf'))
has_bpf = libbpf.found() and clang.found()
if not has_bpf
  subdir_done()
endif

daemon_sources += files('kernel-types.c', 'loader.c')

# -g makes the BTF that libbpf relocates by. scripts/stages.sh gives clang-tidy the same flags.
foreach source : files(
  '../processes/exec-hook.bpf.c',
  '../scripts/walk-hook.bpf.c',
  '../waiting/bpf/tasks.bpf.c',
)
  bpf_object = custom_target(
    input: source,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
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
  daemon_sources += custom_target(
    input: bpf_object,
    output: '@BASENAME@.bytes.c',
    command: [find_program('embed'), '@INPUT@'],
    capture: true,
  )
endforeach
