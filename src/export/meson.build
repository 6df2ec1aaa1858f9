protobuf_dep = dependency('libprotobuf-c')

# protobuf-c 1.5.1 deprecates its own protoc-c for a plugin of protoc, which older systems may lack.
protoc = find_program('protoc', required: false)
if protoc.found()
  protoc_command = [protoc, '--plugin=protoc-gen-c=' + find_program('protoc-gen-c').full_path()]
else
  protoc_command = [find_program('protoc-c')]
endif
protoc_command += ['--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@']
protoc_output = ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h']

subdir('stream')
subdir('xml')
subdir('formats')
subdir('readers')
