core_test_sources = files(
  'output_path_test.cpp',
  'quantities_test.cpp',
  'settings_test.cpp',
)
