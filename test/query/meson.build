scene_sources = files('findings/explaining.c', 'findings/scene.c')

unit_tests += [
  ['explain', files('findings/findings.c') + scene_sources, [query_dep, store_test_dep]],
  ['explain-budget', files('findings/budget.c') + scene_sources, [query_dep, store_test_dep]],
  ['first-rows', files('analysis/first-rows.c'), [query_dep, store_test_dep]],
  ['function-match', files('selection/function-match.c'), query_dep],
  ['gate', files('analysis/gate.c'), query_dep],
  ['history-answers', files('selection/history.c') + random_profile, [query_dep, store_test_dep]],
  ['rate', files('analysis/rate.c'), query_dep],
  ['resources', files('analysis/resources.c'), query_dep],
  ['selection', files('selection/selection.c') + random_profile, query_dep],
  ['spread', files('selection/spread.c'), query_dep],
  ['time-parse', files('selection/time-parse.c'), query_dep],
  ['wait-variance', files('analysis/wait-variance.c'), query_dep],
]
fuzz_targets += [['time-parse', files('../fuzz/time-parse.c'), query_dep]]
