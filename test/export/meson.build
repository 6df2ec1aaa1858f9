subdir('formats')
subdir('xml')

foreach format : ['folded', 'opreport']
  fuzz_targets += [[format, files('../fuzz/text-profile.c'), readers_dep]]
endforeach
