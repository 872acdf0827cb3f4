report_sources += files(
  'profile.cpp',
)
