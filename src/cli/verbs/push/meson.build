# Meson puts generated files in the folder that declares them.
cli_sources += custom_target(input: 'requests.proto', output: protoc_output, command: protoc_command)
