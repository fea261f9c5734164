foreach name : ['embedded', 'engine-only', 'nightly-job', 'two-clocks']
  product += executable(name, name + '.c', dependencies: timerscope_dep)
endforeach
install_subdir('.', install_dir: get_option('datadir') / 'timerscope' / 'examples', exclude_files: 'meson.build')
