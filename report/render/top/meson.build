report_sources += files(
  'chart.cpp',
  'lines.cpp',
  'terminal.cpp',
  'view.cpp',
)
report_packages += dependency('ncursesw').partial_dependency(links: true, link_args: true)
