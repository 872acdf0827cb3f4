subdir('core')
subdir('report')

catch2 = dependency('catch2', version: ['>=2.13', '<3'])
quick_build = ['optimization=0', 'b_ndebug=false']
catch_main = static_library('catch_main', 'main.cpp', dependencies: catch2, override_options: quick_build)
catch_dependency = declare_dependency(link_with: catch_main, dependencies: [catch2, dependency('threads')])

test('report', executable(
  'report_tests', report_test_sources,
  dependencies: [catch_dependency, report_dependency],
  override_options: quick_build,
), timeout: 300)

# The core is compiled into each of these, so that the sanitizers see it too.
foreach name, sanitizer_args : {
  'core_tests': [],
  'core_tests_asan': ['-g1', '-fsanitize=address,undefined', '-fno-sanitize-recover=all'],
  'core_tests_tsan': ['-g1', '-fsanitize=thread', '-Wno-tsan'],
}
  test(name, executable(
    name, core_test_sources, shared_sources, get_variable('core_sources', []),
    include_directories: root,
    dependencies: catch_dependency,
    cpp_args: sanitizer_args,
    link_args: sanitizer_args,
    override_options: quick_build,
  ), timeout: 300)
endforeach
