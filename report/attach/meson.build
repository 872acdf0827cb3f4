report_sources += files(
  'attach.cpp',
  'attach_window.cpp',
)
