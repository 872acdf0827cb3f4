report_sources += files(
  'output.cpp',
  'proc.cpp',
  'progress.cpp',
  'text.cpp',
)
cpp.has_header('utf8.h', required: true)
