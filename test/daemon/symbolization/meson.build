foreach name : ['answer', 'broker', 'cache-folder', 'memory-broker', 'unread-files']
  unit_tests += [[name, files(name + '.c'), daemon_dep]]
endforeach
fuzz_targets += [['need-memory', files('../../fuzz/need-memory.c'), daemon_dep]]
fuzz_targets += [['symbolizer-answer', files('../../fuzz/symbolizer-answer.c'), daemon_dep]]
