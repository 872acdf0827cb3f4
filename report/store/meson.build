report_sources += files(
  'checks.cpp',
  'compact_reader.cpp',
  'compact_writer.cpp',
  'kept_names.cpp',
  'large_totals.cpp',
  'load_addresses.cpp',
  'locks.cpp',
  'mapped_completion.cpp',
  'mapped_layout.cpp',
  'mapped_process.cpp',
  'mapped_reader.cpp',
  'mapped_tables.cpp',
  'profile_file.cpp',
  'read.cpp',
  'settle.cpp',
)
report_packages += dependency('zlib', static: true)
cpp.has_header('protozero/pbf_reader.hpp', required: true)
