executable('bench-history-grow', 'grow.c', 'machine.c', 'past.c', dependencies: [history_dep, xml_dep])
executable('bench-history-coarsen', 'coarsen.c', dependencies: history_dep)
