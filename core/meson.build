# Code that runs inside the profiled program needs libc alone.
in_process_args = [
  '-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-fno-plt', '-fno-stack-protector', '-fvisibility=hidden',
  '-ftls-model=initial-exec', '-U_FORTIFY_SOURCE', '-U_GLIBCXX_ASSERTIONS',
]

subdir('format')
# The command needs this too.
format_sources += files('base/seccomp_filter.cpp')

format_library = static_library('format', format_sources, include_directories: root, cpp_args: in_process_args, pic: true)
format_dependency = declare_dependency(link_with: format_library, include_directories: root)

core_sources = files(
  'base/address_space.cpp',
  'base/clock.cpp',
  'base/loaded_object.cpp',
  'base/memory_map.cpp',
  'base/own_descriptors.cpp',
  'base/own_memory.cpp',
  'base/system.cpp',
  'track/bookkeeper.cpp',
  'track/buffer_queues.cpp',
  'track/module_names.cpp',
  'track/owner.cpp',
  'track/profile_file.cpp',
  'track/recent_stacks.cpp',
  'track/recorder.cpp',
  'track/recorder_events.cpp',
  'track/roster.cpp',
  'track/sampler.cpp',
  'track/scopes.cpp',
  'track/shadow.cpp',
  'track/sparse_blocks.cpp',
  'track/stack_namer.cpp',
  'track/stack_table.cpp',
  'track/thread_groups.cpp',
  'track/timeline.cpp',
  'track/tracker.cpp',
  'unwind/code_map.cpp',
  'unwind/eh_frame.cpp',
  'unwind/expression.cpp',
  'unwind/frame_program.cpp',
  'unwind/full_step.cpp',
  'unwind/memento.cpp',
  'unwind/rule.cpp',
  'unwind/stack_memory.cpp',
)
