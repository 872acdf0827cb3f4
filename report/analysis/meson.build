report_sources += files(
  'answer_text.cpp',
  'answers.cpp',
  'chains.cpp',
  'findings.cpp',
  'growth.cpp',
  'hints.cpp',
  'leaks.cpp',
  'resident.cpp',
  'runtime_blocks.cpp',
  'suppressions.cpp',
)
