subdir('xml')
subdir('formats')
subdir('symbolizer')
