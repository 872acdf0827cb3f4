report_sources += files(
  'child.cpp',
  'helper_processes.cpp',
  'preload_list.cpp',
  'program_check.cpp',
  'run_session.cpp',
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
