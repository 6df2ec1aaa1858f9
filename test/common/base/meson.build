unit_tests += [
  ['containers', files('containers.c'), common_dep],
  ['hash', files('hash.c'), common_dep],
  ['typed-text', files('typed-text.c'), common_dep],
]
