subdir('view')
subdir('term')
subdir('sdl')
subdir('cli')
