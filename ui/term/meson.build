ncurses = dependency('ncursesw')
term_lib = static_library('tms-term', 'term.c', c_args: '-DNCURSES_WIDECHAR=1',
  dependencies: [view_dep, ncurses.partial_dependency(includes: true)], kwargs: module)
term_dep = declare_dependency(link_with: term_lib,
  dependencies: [view_dep, ncurses.partial_dependency(link_args: true, links: true)])
