cli_sources += files(
  'backlog.c',
  'http.c',
  'ledger.c',
  'options.c',
  'push.c',
  'sender.c',
  'series.c',
  'store.c',
)
cli_sources += custom_target(input: 'requests.proto', output: protoc_output, command: protoc_command)

# Its headers alone: http.c loads the library when it is needed.
cli_needs += [dependency('libcurl').partial_dependency(compile_args: true), dependency('dl')]
