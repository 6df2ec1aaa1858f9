subdir('cfi')
subdir('formats')
subdir('symbolizer')
subdir('xml')
