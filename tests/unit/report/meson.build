report_test_sources = files(
  'compact_test.cpp',
  'grouping_test.cpp',
  'mapped_reader_test.cpp',
  'merge_test.cpp',
  'page_stacks_test.cpp',
  'seccomp_test.cpp',
  'text_test.cpp',
  'budgets_test.cpp',
  'site_matching_test.cpp',
  'top_view_test.cpp',
)
