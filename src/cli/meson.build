cli_sources = files(
  'daemon/client.c',
  'daemon/paths.c',
  'daemon/target.c',
  'options/sampling.c',
  'options/selection.c',
  'options/verb.c',
  'output/advice.c',
  'output/coverage.c',
  'output/file.c',
  'output/json.c',
  'output/progress.c',
  'output/ranking.c',
  'output/table.c',
  'output/terminal.c',
  'verbs/annotate.c',
  'verbs/counters.c',
  'verbs/diff/diff.c',
  'verbs/diff/view.c',
  'verbs/doctor/checks.c',
  'verbs/doctor/doctor.c',
  'verbs/doctor/findings.c',
  'verbs/doctor/system.c',
  'verbs/events.c',
  'verbs/export.c',
  'verbs/manage.c',
  'verbs/push/backlog.c',
  'verbs/push/http.c',
  'verbs/push/push.c',
  'verbs/push/sender.c',
  'verbs/push/series.c',
  'verbs/push/state.c',
  'verbs/push/store.c',
  'verbs/record.c',
  'verbs/report.c',
  'verbs/snapshot.c',
  'verbs/snapshots.c',
  'verbs/stat/events.c',
  'verbs/stat/stat.c',
  'verbs/status.c',
  'verbs/symbolize/debug-files.c',
  'verbs/symbolize/symbolize.c',
  'verbs/top.c',
  'verbs/validate.c',
)
subdir('verbs/push')

cli_needs = [
  query_dep,
  symbolizer_dep,
  dependency('jansson'),
  dependency('ncursesw', include_type: 'system'),
  dependency('dl'),
  # Only their headers: push and symbolize load these libraries when they need them.
  dependency('libcurl').partial_dependency(compile_args: true),
  dependency('libdebuginfod').partial_dependency(compile_args: true),
]
cli_dep = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_needs),
  dependencies: cli_needs,
)
cli_main = files('main.c')

install_data('perfsnap.bash', rename: 'perfsnap', install_dir: get_option('datadir') / 'bash-completion/completions')
