report_sources += files(
  'columns.cpp',
  'csv.cpp',
  'diff_data.cpp',
  'diff_text.cpp',
  'exit_summary.cpp',
  'folded.cpp',
  'formats.cpp',
  'group_summaries.cpp',
  'gzip.cpp',
  'interval_csv.cpp',
  'json.cpp',
  'massif.cpp',
  'pprof.cpp',
  'prometheus.cpp',
  'remarks.cpp',
  'site_cells.cpp',
  'text_grid.cpp',
  'text_report.cpp',
  'tree_summary.cpp',
  'verdicts.cpp',
  'wording.cpp',
)
report_packages += dependency('nlohmann_json')
report_packages += dependency('zlib', static: true)
cpp.has_header('protozero/pbf_builder.hpp', required: true)

subdir('html')
subdir('top')
