report_sources += files(
  'control.cpp',
  'profile_of_pid.cpp',
)
