cli_sources += files('comparison.c', 'diff-answer.c', 'diff-view.c', 'diff.c', 'measure.c')
