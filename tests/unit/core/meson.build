core_test_sources = files(
  'block_tables_test.cpp',
  'fold_plan_test.cpp',
  'frame_guess_test.cpp',
  'leak_marker_test.cpp',
  'memory_map_test.cpp',
  'output_path_test.cpp',
  'quantities_test.cpp',
  'range_table_test.cpp',
  'seccomp_filter_test.cpp',
  'secrets_test.cpp',
  'settings_test.cpp',
  'tracker_test.cpp',
)
