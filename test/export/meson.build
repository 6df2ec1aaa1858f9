subdir('formats')
subdir('xml')
