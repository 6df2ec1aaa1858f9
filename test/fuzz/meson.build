# scripts/fuzz instruments a whole build for libFuzzer. In any other, a target replays its corpus.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  driver_dep = declare_dependency(link_args: '-fsanitize=fuzzer')
else
  driver_dep = declare_dependency(link_whole: static_library('replay', 'replay.c', dependencies: common_dep))
endif

unit_headers_dep = unit_dep.partial_dependency(includes: true)

foreach row : fuzz_targets
  test(
    'fuzz-' + row[0],
    executable('fuzz-' + row[0], row[1], dependencies: [driver_dep, unit_headers_dep, common_dep, row[2]]),
    args: meson.current_source_dir() / 'corpus' / row[0],
    suite: 'fuzz',
    workdir: meson.current_source_dir() / '..',
    timeout: 300,
  )
endforeach
