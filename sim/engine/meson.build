engine_headers = declare_dependency(include_directories: include_directories('.'), dependencies: types_dep)
engine_lib = static_library('tms-engine', 'engine.c', 'list.c', 'queue.c', 'table.c',
  dependencies: engine_headers, kwargs: module)
engine_dep = declare_dependency(link_with: engine_lib, dependencies: engine_headers)
install_headers('timerscope/engine.h', subdir: 'timerscope')
