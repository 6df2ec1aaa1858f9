subdir('cfi')
symbolizer_dep = common_dep
symbolizer_main = files()
