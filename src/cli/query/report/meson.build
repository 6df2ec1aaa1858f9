cli_sources += files('ranking-view.c', 'ranking.c', 'report.c', 'timeline.c', 'unnamed.c')
