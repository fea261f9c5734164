jansson = dependency('jansson')
export_lib = static_library('tms-export', 'advice.c', 'csv.c', 'json.c', 'report.c', 'stream.c',
  dependencies: [analysis_dep, jansson], kwargs: module)
export_dep = declare_dependency(link_with: export_lib, dependencies: [analysis_dep, jansson])
