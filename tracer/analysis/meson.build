analysis_lib = static_library('tms-analysis', 'budget.c', 'comparison.c', 'figures.c', 'index.c', 'pairs.c',
  'store.c', 'story.c', 'verdict.c', 'words.c',
  dependencies: [format_dep, libm], kwargs: module)
analysis_dep = declare_dependency(link_with: analysis_lib, dependencies: [format_dep, libm])
