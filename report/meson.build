# Each folder adds its files to report_sources and its packages to report_packages.
report_sources = []
report_packages = [format_dependency, dependency('spdlog'), dependency('threads')]

subdir('model')
subdir('symbols')
subdir('analysis')
subdir('render')
subdir('process')

report_library = static_library('report', report_sources, dependencies: report_packages, override_options: ['optimization=2'])
report_dependency = declare_dependency(link_with: report_library, dependencies: report_packages)

subdir('cli')
