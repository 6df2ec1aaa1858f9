common_sources += files('rule.c')
