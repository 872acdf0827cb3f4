report_test_sources = files(
  'budgets_test.cpp',
  'compact_test.cpp',
  'grouping_test.cpp',
  'growth_test.cpp',
  'instruction_test.cpp',
  'mapped_reader_test.cpp',
  'merge_test.cpp',
  'names_test.cpp',
  'page_stacks_test.cpp',
  'shrink_test.cpp',
  'site_matching_test.cpp',
  'suppressions_test.cpp',
  'text_test.cpp',
  'top_view_test.cpp',
)
if processor == 'x86_64'
  report_test_sources += files(
    'prologue_test.cpp', '../../../core/arch/x86_64/prologue.cpp', '../../../core/arch/x86_64/undo.cpp',
  )
endif
