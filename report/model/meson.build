report_sources += files(
  'merge.cpp',
  'profile.cpp',
  'stack_text.cpp',
  'strings.cpp',
  'unprofiled.cpp',
)
