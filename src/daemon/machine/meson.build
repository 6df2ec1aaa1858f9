daemon_sources += files(
  'channel.c',
  'descriptors.c',
  'machine.c',
  'ring-sizes.c',
  'taps.c',
  'tasks.c',
  'uevents.c',
)
