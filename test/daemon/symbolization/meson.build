foreach name : ['answer', 'broker', 'unread-files']
  unit_tests += [[name, files(name + '.c'), daemon_dep]]
endforeach
fuzz_targets += [['symbolizer-answer', files('../../fuzz/symbolizer-answer.c'), daemon_dep]]
