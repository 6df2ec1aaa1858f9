unit_tests += [
  ['daemon-paths', files('daemon/paths.c'), [cli_dep, daemon_dep]],
  ['output-file', files('output/file.c'), cli_dep],
  ['wrap', files('output/wrap.c'), cli_dep],
  ['doctor', files('verbs/doctor.c'), cli_dep],
  ['push', files('verbs/push.c'), cli_dep],
  ['stat', files('verbs/stat.c'), cli_dep],
]
if ncurses.found()
  unit_tests += [['top', files('verbs/top.c'), cli_dep]]
endif
fuzz_targets += [
  ['push-reply', files('../fuzz/push-reply.c'), cli_dep],
  ['push-state', files('../fuzz/push-state.c'), cli_dep],
]
