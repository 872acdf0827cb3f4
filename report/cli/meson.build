cli_sources = files(
  'main.cpp',
)
cli_dependencies = [report_dependency]
