report_sources += files(
  'columns.cpp',
  'csv.cpp',
  'exit_summary.cpp',
  'formats.cpp',
  'interval_csv.cpp',
  'json.cpp',
  'text_grid.cpp',
  'text_report.cpp',
  'tree_summary.cpp',
  'wording.cpp',
)
report_packages += dependency('nlohmann_json')
