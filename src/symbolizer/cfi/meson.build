cfi_sources = files('cfi.c', 'code.c', 'errata.c', 'landmark.c', 'lookahead-arm64.c', 'lookahead-x86-64.c', 'row.c')
