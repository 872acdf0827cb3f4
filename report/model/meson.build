report_sources += files(
  'log.cpp',
  'output.cpp',
  'profile.cpp',
  'progress.cpp',
  'stack_text.cpp',
  'strings.cpp',
  'text.cpp',
)
cpp.has_header('utf8.h', required: true)
