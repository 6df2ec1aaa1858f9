daemon_sources += files('engine.c', 'intake.c', 'recording.c', 'sampler.c')
