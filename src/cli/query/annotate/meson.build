cli_sources += files('annotate.c', 'annotation.c', 'listing.c')
cli_needs += dependency('capstone', include_type: 'system')
