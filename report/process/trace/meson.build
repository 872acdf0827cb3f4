report_sources += files(
  'c_library.cpp',
  'helper_thread.cpp',
  'images.cpp',
  'injection.cpp',
  'seccomp.cpp',
  'target.cpp',
  'tracee.cpp',
  'transfer.cpp',
  'x86_64.cpp',
)
