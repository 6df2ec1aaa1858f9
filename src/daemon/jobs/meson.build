daemon_sources += files('mailbox.c', 'pool.c', 'workshop.c')
