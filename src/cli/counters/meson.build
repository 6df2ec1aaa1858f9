cli_sources += files(
  'counters.c',
  'events.c',
  'meters.c',
  'ratios.c',
  'stat-report.c',
  'stat.c',
)
