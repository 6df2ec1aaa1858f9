fuzz_targets += [['xml', files('../../fuzz/xml.c'), query_dep]]
random_profile = files('random-profile.c')
unit_tests += [['xml', files('round-trip.c') + random_profile, [xml_dep, steps_dep]]]
unit_tests += [['xml-off-cpu', files('off-cpu.c') + random_profile, xml_dep]]
