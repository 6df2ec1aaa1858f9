common_sources = files(
  'base/buffer.c',
  'base/cgroup-pattern.c',
  'base/clock.c',
  'base/cpuset.c',
  'base/disk.c',
  'base/error.c',
  'base/hash.c',
  'base/index.c',
  'base/install.c',
  'base/io.c',
  'base/libraries.c',
  'base/log.c',
  'base/map.c',
  'base/nearest.c',
  'base/proc.c',
  'base/sort.c',
  'base/span.c',
  'base/text.c',
  'base/tlv.c',
  'base/units.c',
  'base/user-cache.c',
  'base/vec.c',
  'profile/budget-level.c',
  'profile/catalog-codec.c',
  'profile/catalog.c',
  'profile/cgroup-name.c',
  'profile/container.c',
  'profile/function-name.c',
  'profile/idle.c',
  'profile/lacks.c',
  'profile/languages.c',
  'profile/loss.c',
  'profile/merge.c',
  'profile/own-frame.c',
  'profile/profile.c',
  'profile/scripts.c',
  'profile/seconds.c',
  'profile/string-table.c',
  'profile/usage.c',
  'profile/wait.c',
  'spool/format.c',
  'spool/snapshot-name.c',
  'spool/spool-waits.c',
  'spool/spool.c',
  'spool/usage-record.c',
  'spool/wait-kind.c',
  'unwind/architecture.c',
  'unwind/rule.c',
)
common_needs = [dependency('libxxhash'), dependency('threads')]
subdir('worker')
subdir('protocol')
subdir('settings')

common_dep = declare_dependency(
  link_with: static_library('common', common_sources, include_directories: includes, dependencies: common_needs),
  include_directories: includes,
  dependencies: common_needs,
)

demangle_header = cc.has_header('demangle.h') ? 'demangle.h' : 'libiberty/demangle.h'
demangle_needs = [common_dep, cc.find_library('iberty', has_headers: demangle_header)]
demangle_dep = declare_dependency(
  link_with: static_library('demangle', 'profile/demangle.c', dependencies: demangle_needs),
  dependencies: demangle_needs,
)
