jansson = dependency('jansson')
export_lib = static_library('tms-export', 'advice.c', 'changes.c', 'csv.c', 'json.c', 'page.c', 'perfetto.c',
  'report.c', 'stream.c', 'verdicts.c',
  dependencies: [analysis_dep, jansson], kwargs: module)
export_dep = declare_dependency(link_with: export_lib, dependencies: [analysis_dep, jansson])
