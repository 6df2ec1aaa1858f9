daemon_sources += files('connection.c', 'holding.c', 'listener.c', 'peer.c', 'request.c', 'server.c')
