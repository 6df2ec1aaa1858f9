fake_sysfs = files('fake-sysfs.c')
unit_tests += [
  ['event', files('event.c') + fake_sysfs, daemon_dep],
  ['event-listing', files('listing.c') + fake_sysfs, daemon_dep],
]
fuzz_targets += [['event-name', files('../../fuzz/event-name.c') + fake_sysfs, daemon_dep]]
