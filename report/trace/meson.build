report_sources += files(
  'c_library.cpp',
  'frame_pointer_x86_64.cpp',
  'helper_thread.cpp',
  'images.cpp',
  'injection.cpp',
  'seccomp.cpp',
  'target.cpp',
  'tracee.cpp',
  'transfer.cpp',
  'x86_64.cpp',
)
