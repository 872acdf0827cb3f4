subdir('trace')

report_sources += files(
  'attach.cpp',
  'attach_window.cpp',
  'child.cpp',
  'companions.cpp',
  'control.cpp',
  'export_folder.cpp',
  'finish.cpp',
  'interval_files.cpp',
  'preload_list.cpp',
  'profile_of_pid.cpp',
  'program_check.cpp',
  'run_session.cpp',
  'session.cpp',
  'thread_sample.cpp',
  'thread_stacks.cpp',
  'watcher.cpp',
)

configure_file(
  input: 'build_facts.h.in',
  output: 'build_facts.h',
  configuration: {
    'version': meson.project_version(),
    'bindir': get_option('prefix') / get_option('bindir'),
    'libdir': get_option('prefix') / get_option('libdir'),
  },
)
