daemon_sources += files()
daemon_main = files()
