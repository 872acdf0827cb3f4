subdir('core')

catch2 = dependency('catch2', version: '>=2.13')
quick_build = ['optimization=0', 'b_ndebug=false']
if catch2.version().version_compare('>=3')
  catch_main = dependency('catch2-with-main')
else
  catch_main = declare_dependency(
    link_with: static_library('catch_main', 'main.cpp', dependencies: catch2, override_options: quick_build),
  )
endif
catch_dependency = declare_dependency(dependencies: [catch_main, catch2, dependency('threads')])

if get_option('command')
  subdir('report')
  test('report', executable(
    'report_tests', report_test_sources,
    dependencies: [catch_dependency, report_dependency, cpp.find_library('Zydis')],
    override_options: quick_build,
  ), timeout: 300)
endif

# The core is compiled into each of these, so that the sanitizers see it too.
foreach name, sanitizer_args : {
  'core_tests': [],
  'core_tests_asan': ['-g1', '-fsanitize=address,undefined', '-fno-sanitize-recover=all'],
  'core_tests_tsan': ['-g1', '-fsanitize=thread', '-Wno-tsan'],
}
  checked_core = static_library(
    name + '_core', shared_sources, core_sources,
    include_directories: root,
    cpp_args: sanitizer_args + ['-DHEAPMON_CHECKED'],
    override_options: quick_build + one_unit,
  )
  test(name, executable(
    name, core_test_sources,
    include_directories: root,
    link_with: checked_core,
    dependencies: catch_dependency,
    cpp_args: sanitizer_args + ['-DHEAPMON_CHECKED'],
    link_args: sanitizer_args,
    override_options: quick_build,
  ), timeout: 300)
endforeach
