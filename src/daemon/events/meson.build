daemon_sources += files(
  'event.c',
  'generic.c',
  'libpfm.c',
  'listing.c',
  'names.c',
  'open.c',
  'pmu-terms.c',
  'pmus.c',
  'tracepoints.c',
)
daemon_needs += cc.find_library('pfm', has_headers: 'perfmon/pfmlib_perf_event.h')
