cfi_sources = files('cfi.c', 'row.c')
