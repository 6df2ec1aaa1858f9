query_sources = files(
  'analysis/annotation.c',
  'analysis/code-index.c',
  'analysis/comparison.c',
  'analysis/diff.c',
  'analysis/gate.c',
  'analysis/listing.c',
  'analysis/ranking.c',
  'analysis/rate.c',
  'analysis/timeline.c',
  'selection/coverage.c',
  'selection/file-list.c',
  'selection/filter.c',
  'selection/pieces.c',
  'selection/prefetch.c',
  'selection/read.c',
  'selection/selection.c',
  'selection/span-text.c',
  'selection/time-parse.c',
  'selection/unmatched.c',
  'selection/wall-time.c',
)
query_needs = [
  common_dep,
  xml_dep,
  formats_dep,
  dependency('capstone', include_type: 'system'),
  cc.find_library('m'),
]
query_dep = declare_dependency(
  link_with: static_library('query', query_sources, dependencies: query_needs),
  dependencies: query_needs,
)
