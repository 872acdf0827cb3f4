report_sources += files(
  'c_library.cpp',
  'call_graph.cpp',
  'call_timeout.cpp',
  'helper_thread.cpp',
  'images.cpp',
  'injection.cpp',
  'interruption.cpp',
  'partial_transfer.cpp',
  'seccomp.cpp',
  'stack_search.cpp',
  'target.cpp',
  'target_file.cpp',
  'tracee.cpp',
  'transfer.cpp',
)
subdir(processor)
