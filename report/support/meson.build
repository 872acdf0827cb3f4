report_sources += files(
  'fmt_library.cpp',
  'log.cpp',
  'output.cpp',
  'proc.cpp',
  'progress.cpp',
  'text.cpp',
)
cpp.has_header('utf8.h', required: true)
