unit_tests += [
  ['catalog', files('catalog.c'), common_dep],
  ['container-ids', files('container.c'), common_dep],
]
