subdir('convert')
subdir('counters')
subdir('output')
subdir('query')
