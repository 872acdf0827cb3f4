subdir('trace')

report_sources += files(
  'control.cpp',
  'finish.cpp',
  'interval_files.cpp',
  'profile_of_pid.cpp',
  'session.cpp',
  'thread_stacks.cpp',
)
