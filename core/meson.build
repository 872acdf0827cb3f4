# Code that runs inside the profiled program needs libc alone.
in_process_args = [
  '-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-fno-plt', '-fno-stack-protector', '-fvisibility=hidden',
  '-ftls-model=initial-exec', '-U_FORTIFY_SOURCE', '-U_GLIBCXX_ASSERTIONS',
]

subdir('format')

format_library = static_library('format', format_sources, include_directories: root, cpp_args: in_process_args, pic: true)
format_dependency = declare_dependency(link_with: format_library, include_directories: root)
