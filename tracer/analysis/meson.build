analysis_lib = static_library('tms-analysis', 'figures.c', 'index.c', 'store.c', 'story.c', 'words.c',
  dependencies: [format_dep, libm], kwargs: module)
analysis_dep = declare_dependency(link_with: analysis_lib, dependencies: [format_dep, libm])
