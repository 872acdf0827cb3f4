project(
  'heapmon', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: [
    'buildtype=release', 'cpp_std=c++20', 'c_std=gnu11', 'warning_level=2', 'b_ndebug=if-release',
    'pkgconfig.relocatable=true',
  ],
)

cpp = meson.get_compiler('cpp')
root = include_directories('.')

# What depends on the processor is in folders of this name.
processor = host_machine.cpu_family()
if processor not in ['x86_64', 'aarch64']
  error('heapmon runs on x86-64 and AArch64, not on ' + processor)
endif

# The library, and each folder of the command, is compiled as one unit. That takes a fraction of the time, because the
# standard headers are parsed once. So within a unit, the names in unnamed namespaces must differ.
one_unit = ['unity=on', 'unity_size=1000']

subdir('core')
subdir('preload')

# Defined here so that both land at the top of the build folder, side by side.
libheapmon = shared_library(
  'heapmon', preload_sources,
  dependencies: preload_dependencies,
  kwargs: preload_options,
  install: true,
)
# The same with its assertions, for the tests.
shared_library(
  'heapmon-checked', preload_sources, shared_sources,
  include_directories: root,
  kwargs: preload_options + {'cpp_args': preload_options['cpp_args'] + ['-DHEAPMON_CHECKED']},
  build_by_default: get_option('tests'),
)
if get_option('command')
  subdir('report')
  # These files only read the arguments and call the rest, so they are optimised for a short build.
  heapmon = executable(
    'heapmon', cli_sources,
    dependencies: cli_dependencies,
    override_options: one_unit + ['optimization=1'],
    install: true,
  )
  # The same objects with glibc built in too, for scripts/build-bundle.
  executable(
    'heapmon-static', 'report/cli/no_dlopen.c',
    objects: heapmon.extract_all_objects(recursive: false),
    link_with: [command_line_library, report_libraries],
    link_args: ['-static-pie', '-Wl,--wrap=dlopen'],
    link_language: 'cpp',
    build_by_default: false,
  )
endif

subdir('scripts/install')

if get_option('tests')
  subdir('tests')
endif
