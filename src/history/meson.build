subdir('encoding')
subdir('steps')
subdir('store')
subdir('worker')
