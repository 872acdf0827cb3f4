preload_sources = core_sources + files(
  'bind/real.cpp',
  'bind/redirect.cpp',
  'hooks/api_control.cpp',
  'hooks/api_figures.cpp',
  'hooks/api_threads.cpp',
  'hooks/exec.cpp',
  'hooks/exit.cpp',
  'hooks/jemalloc.cpp',
  'hooks/malloc.cpp',
  'hooks/mapping.cpp',
  'hooks/new_delete.cpp',
  'hooks/sandbox.cpp',
  'hooks/start.cpp',
  'hooks/threads.cpp',
  'inspect/allocator.cpp',
  'inspect/leak_roots.cpp',
  'inspect/leak_scan.cpp',
  'inspect/leak_support.cpp',
  'inspect/program_mappings.cpp',
  'inspect/registers_x86_64.cpp',
  'inspect/resident.cpp',
  'inspect/sleeping_frames.cpp',
  'inspect/stopped_threads.cpp',
  'inspect/survey.cpp',
  'inspect/thread_pause.cpp',
  'inspect/thread_sampler.cpp',
  'inspect/vtables.cpp',
  'runtime/attach.cpp',
  'runtime/command.cpp',
  'runtime/command_environment.cpp',
  'runtime/descendants.cpp',
  'runtime/ending.cpp',
  'runtime/freeze.cpp',
  'runtime/inspection.cpp',
  'runtime/launch.cpp',
  'runtime/messages.cpp',
  'runtime/output_file.cpp',
  'runtime/reader.cpp',
  'runtime/reference_unwinder.cpp',
  'runtime/session.cpp',
  'runtime/this_thread.cpp',
)
preload_dependencies = [shared_dependency]

install_headers('include/heapmon.h')

preload_options = {
  # Without -fno-builtin the compiler may turn a hook's own code into a call of the function that it stands in for.
  'cpp_args': in_process_args + ['-fno-builtin-malloc', '-fno-builtin-calloc', '-fno-builtin-realloc', '-fno-builtin-free'],
  'link_args': [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,-Bsymbolic', '-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,-z,initfirst',
  ],
  'link_depends': files('exports.map'),
  # Linked as C, so that anything that needs libstdc++ is an error.
  'link_language': 'c',
  'override_options': ['optimization=2'],
}
