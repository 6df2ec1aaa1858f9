history_main = files('main.c')
