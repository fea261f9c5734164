subdir('engine')
subdir('cron')
subdir('loop')
subdir('scenario')
subdir('node')

libtimerscope = shared_library('timerscope',
  link_whole: [engine_lib, cron_lib, loop_lib],
  link_args: '-Wl,-Bsymbolic',
  version: meson.project_version(),
  install: true)
timerscope_dep = declare_dependency(link_with: libtimerscope, include_directories: include_directories('.'),
  dependencies: loop_headers.partial_dependency(includes: true))
install_headers('timerscope.h')

# The run path lets a program find the library under any prefix. The system's own folders need none.
import('pkgconfig').generate(
  name: 'timerscope',
  description: 'Timer engine, traced event loop and cron',
  libraries: ['-L${libdir}', '-ltimerscope'] + (get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']))
