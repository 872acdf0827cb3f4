# Each folder adds its files to report_sources and its packages to report_packages.
# Every profiled process waits for the command at its exit, and loading the shared C++ libraries would be a third of
# that wait. So spdlog, fmt and libstdc++ are built into it. So are the other libraries, wherever they come as
# archives, and then it runs in an image that has only glibc.
spdlog_headers = dependency('spdlog').partial_dependency(compile_args: true, includes: true)
# The linker takes from fmt's shared library only what support/fmt_library.cpp lacks, which is normally nothing.
# The newest releases of fmt declare fmt::format in <fmt/core.h> only when asked to.
fmt_library = dependency('fmt', version: '>=9')
fmt = declare_dependency(
  compile_args: '-DFMT_DEPRECATED_HEAVY_CORE',
  dependencies: fmt_library.partial_dependency(compile_args: true, includes: true),
)
report_packages = [shared_dependency, spdlog_headers, fmt, dependency('threads')]

# These two compile their libraries from the headers, which they must be the first to include.
report_libraries = [static_library(
  'text', 'support/fmt_library.cpp', 'support/log.cpp',
  dependencies: report_packages,
  override_options: ['optimization=2'],
)]
foreach folder : [
  'support', 'model', 'store', 'symbols', 'analysis', 'render', 'publish', 'watch', 'trace', 'live', 'run',
  'attach',
]
  report_sources = []
  subdir(folder)
  report_libraries += static_library(
    folder, report_sources,
    dependencies: report_packages,
    override_options: one_unit + ['optimization=2'],
  )
endforeach
report_dependency = declare_dependency(link_with: report_libraries, dependencies: [report_packages, fmt_library])

subdir('cli')
