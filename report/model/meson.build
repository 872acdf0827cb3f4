model_sources = files(
  'checks.cpp',
  'compact_reader.cpp',
  'compact_writer.cpp',
  'fmt_library.cpp',
  'log.cpp',
  'mapped_completion.cpp',
  'mapped_process.cpp',
  'mapped_reader.cpp',
  'mapped_tables.cpp',
  'merge.cpp',
  'output.cpp',
  'profile.cpp',
  'progress.cpp',
  'profile_file.cpp',
  'read.cpp',
  'settle.cpp',
  'stack_text.cpp',
  'strings.cpp',
  'text.cpp',
)
report_sources += model_sources
report_packages += dependency('zlib')
cpp.has_header('protozero/pbf_reader.hpp', required: true)
cpp.has_header('utf8.h', required: true)
