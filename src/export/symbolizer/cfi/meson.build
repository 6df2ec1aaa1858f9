cfi_sources = files('cfi.c', 'code.c', 'landmark.c', 'lookahead.c', 'row.c')
