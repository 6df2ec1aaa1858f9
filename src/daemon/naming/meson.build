daemon_sources += files('detached.c', 'worker.c')
daemon_needs += sandbox_dep
