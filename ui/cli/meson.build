cli_uses = [scenario_dep, export_dep, term_dep]
cli_dep = declare_dependency(
  link_whole: static_library('tms-cli',
    'cli.c', 'cron.c', 'doctor.c', 'export.c', 'main.c', 'progress.c', 'record.c', 'recorder.c', 'report.c',
    'sim.c', 'view.c', 'viewer.c',
    dependencies: cli_uses, kwargs: module),
  dependencies: cli_uses)
