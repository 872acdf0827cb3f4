cli_sources = files(
  'attach.cpp',
  'complete.cpp',
  'control.cpp',
  'check.cpp',
  'diff.cpp',
  'format_choice.cpp',
  'help.cpp',
  'internal.cpp',
  'latest_run.cpp',
  'main.cpp',
  'manual.cpp',
  'profile_arguments.cpp',
  'report.cpp',
  'threads.cpp',
  'run.cpp',
  'setting_options.cpp',
  'snapshot.cpp',
  'top.cpp',
  'verb.cpp',
  'verbs.cpp',
)

# CLI11 is slow to compile, and runs once.
command_line_library = static_library(
  'command_line', 'command_line.cpp',
  cpp_args: '-DHEAPMON_VERSION="@0@"'.format(meson.project_version()),
  include_directories: root,
  dependencies: [dependency('CLI11'), fmt],
  override_options: ['optimization=1'],
)
static_runtime = ['-static-libstdc++', '-static-libgcc']
cli_dependencies = [declare_dependency(link_with: command_line_library, link_args: static_runtime), report_dependency]
