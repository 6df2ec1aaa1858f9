executable('drain', 'drain.c', dependencies: daemon_dep)
executable('replay', 'generator.c', 'replay.c', dependencies: daemon_dep)
