subdir('cost')
subdir('page')
