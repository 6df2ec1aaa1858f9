common_sources += files('protocol.c', 'words.c')

# All that libperfsnap needs of this library.
protocol_sources = files('../base/buffer.c', '../base/io.c', '../base/vec.c', 'protocol.c', 'words.c')
