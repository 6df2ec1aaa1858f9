subdir('encoding')
subdir('steps')
subdir('store')
