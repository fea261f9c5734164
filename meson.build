project('timerscope', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=release', 'warning_level=2', 'b_lto=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTMS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef',
    '-Wvla', '-Wwrite-strings', '-Wimplicit-fallthrough', '-Wno-missing-field-initializers'),
  language: 'c')

root_include = include_directories('.')
glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
libm = cc.find_library('m')

# Every module is a static library built this way. Only TMS_API makes a symbol visible.
module = {'gnu_symbol_visibility': 'hidden', 'implicit_include_directories': false}

# Helper programs and preloads live in one folder, which `timerscope` finds relative to itself.
helper_dir = get_option('libexecdir') / 'timerscope'
helpers_from_bin = run_command('realpath', '-ms', '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / helper_dir, check: true).stdout().strip()

subdir('tracer')
subdir('sim')
subdir('ui')

# Programs are linked here, so that in the build folder the helpers are beside `timerscope`.
timerscope = executable('timerscope', dependencies: cli_dep, install: true)
foreach script : node_preloads
  configure_file(input: script, output: '@PLAINNAME@', copy: true, install_dir: helper_dir)
endforeach
if has_recorder
  recorder = executable('timerscope-record', dependencies: recorder_dep, install: true, install_dir: helper_dir)
endif
if has_server
  server = executable('timerscope-serve', dependencies: server_dep, install: true, install_dir: helper_dir)
endif
if has_window
  window = executable('timerscope-window', window_main, dependencies: sdl_dep, install: true, install_dir: helper_dir)
endif

subdir('examples')
subdir('tests')
