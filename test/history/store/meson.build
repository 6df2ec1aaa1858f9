store_test_dep = declare_dependency(
  link_with: static_library('store-test', 'support.c', dependencies: [unit_dep, history_dep]),
  dependencies: history_dep,
)
unit_tests += [
  ['history-store', files('store.c'), store_test_dep],
]
