executable('drain', 'drain.c', dependencies: daemon_dep)
