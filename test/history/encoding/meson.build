unit_tests += [['blob', files('blob.c', '../../export/xml/random-profile.c'), [encoding_dep, xml_dep]]]
fuzz_targets += [['blob', files('../../fuzz/blob.c'), [encoding_dep, steps_dep, query_dep]]]
