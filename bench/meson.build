subdir('cost')
subdir('history')
subdir('page')
