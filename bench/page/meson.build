executable('bench-page', 'generate.c', dependencies: formats_dep)
