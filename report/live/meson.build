report_sources += files(
  'control.cpp',
  'profile_follower.cpp',
  'profile_of_pid.cpp',
  'thread_sample.cpp',
  'thread_stacks.cpp',
)
