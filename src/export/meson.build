subdir('stream')
subdir('xml')
subdir('formats')
