subdir('xml')
subdir('formats')
