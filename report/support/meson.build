report_sources += files(
  'other_program.cpp',
  'output.cpp',
  'proc.cpp',
  'progress.cpp',
  'text.cpp',
)
cpp.has_header('utf8.h', required: true)
