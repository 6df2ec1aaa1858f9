store_test_dep = declare_dependency(
  link_with: static_library('store-test', 'support.c', dependencies: [unit_dep, history_dep]),
  dependencies: history_dep,
)
unit_tests += [
  ['history-ageing', files('ageing.c'), store_test_dep],
  ['history-crashes', files('crashes.c'), store_test_dep],
  ['history-files', files('files.c'), store_test_dep],
  ['history-store', files('store.c'), store_test_dep],
]
