report_packages += [dependency('libdw'), dependency('libelf'), dependency('zlib'), cpp.find_library('iberty')]

report_sources += files(
  'debug_info.cpp',
  'debuginfod.cpp',
  'die.cpp',
  'elf_file.cpp',
  'find_sites.cpp',
  'module_files.cpp',
  'module_symbols.cpp',
  'names.cpp',
  'profile_modules.cpp',
  'standard_library.cpp',
  'symbol_table.cpp',
  'symbolize.cpp',
  'types.cpp',
  'wrappers.cpp',
)
