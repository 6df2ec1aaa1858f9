cfi_sources = files()
