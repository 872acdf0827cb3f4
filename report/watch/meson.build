report_sources += files(
  'jobs.cpp',
  'large_sites.cpp',
  'members.cpp',
  'process_end.cpp',
  'requests.cpp',
  'rights.cpp',
  'schedule.cpp',
  'watcher.cpp',
)
