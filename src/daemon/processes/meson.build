daemon_sources += files(
  'catcher.c',
  'cgroups.c',
  'files.c',
  'filter.c',
  'maps.c',
  'processes.c',
  'survey-apply.c',
  'survey-read.c',
  'surveyor.c',
)
