steps_dep = declare_dependency(
  link_with: static_library(
    'steps',
    files('abridge.c', 'coarsen.c', 'cumulative.c', 'peak.c', 'sums.c', 'targets.c', 'thin.c'),
    dependencies: common_dep,
  ),
  dependencies: common_dep,
)
