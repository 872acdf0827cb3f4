# Code that runs inside the profiled program needs libc alone.
in_process_args = [
  '-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-fno-plt', '-fno-stack-protector', '-fvisibility=hidden',
  '-ftls-model=initial-exec', '-U_FORTIFY_SOURCE', '-U_GLIBCXX_ASSERTIONS',
  # With it, libc's headers rename mmap to mmap64, and the library defines both.
  '-U_FILE_OFFSET_BITS',
  # So that the linker can put the small variables together: see preload/meson.build.
  '-fdata-sections',
]
subdir('arch' / processor)
in_process_args += processor_args

# What the library and the command both need.
shared_sources = files(
  'format/output_path.cpp',
  'format/quantities.cpp',
  'format/secrets.cpp',
  'format/settings.cpp',
  'format/settings_reader.cpp',
  'host/address_space.cpp',
  'host/program_file.cpp',
  'host/resident_size.cpp',
  'os/blocked_thread.cpp',
  'os/memory_map.cpp',
  'os/proc_files.cpp',
  'os/process_status.cpp',
  'os/seccomp_filter.cpp',
  'os/signals.cpp',
  'os/system.cpp',
  'os/system_calls.cpp',
)
shared_core = static_library(
  'shared_core', shared_sources,
  override_options: one_unit,
  include_directories: root,
  cpp_args: in_process_args,
  pic: true,
)
# By itself, so that the compiler sees only calls of these functions elsewhere.
string_functions = static_library(
  'string_functions', 'arch/string_functions.cpp',
  include_directories: root,
  cpp_args: in_process_args,
  override_options: ['optimization=2'],
  pic: true,
)
shared_dependency = declare_dependency(link_with: shared_core, include_directories: root)

core_sources = processor_sources + files(
  'host/libc.cpp',
  'host/loaded_object.cpp',
  'host/module_file.cpp',
  'host/module_lookup.cpp',
  'host/nameless_files.cpp',
  'host/program_symbols.cpp',
  'os/clock.cpp',
  'os/own_descriptors.cpp',
  'os/own_memory.cpp',
  'os/privileges.cpp',
  'os/sandbox.cpp',
  'os/shield.cpp',
  'os/substitutes.cpp',
  'track/aggregator.cpp',
  'track/buffer_queues.cpp',
  'track/early_folds.cpp',
  'track/fold_plan.cpp',
  'track/folding.cpp',
  'track/library_code.cpp',
  'track/module_names.cpp',
  'track/owner.cpp',
  'track/profile_file.cpp',
  'track/profile_rescue.cpp',
  'track/recent_stacks.cpp',
  'track/recorder.cpp',
  'track/recorder_events.cpp',
  'track/sampler.cpp',
  'track/scopes.cpp',
  'track/shadow.cpp',
  'track/sparse_blocks.cpp',
  'track/stack_limits.cpp',
  'track/stack_namer.cpp',
  'track/stack_table.cpp',
  'track/thread_buffers.cpp',
  'track/thread_groups.cpp',
  'track/thread_registry.cpp',
  'track/timeline.cpp',
  'track/tracker.cpp',
  'unwind/code_map.cpp',
  'unwind/eh_frame.cpp',
  'unwind/expression.cpp',
  'unwind/frame_program.cpp',
  'unwind/full_step.cpp',
  'unwind/memento.cpp',
  'unwind/module_frames.cpp',
  'unwind/registered_frames.cpp',
  'unwind/rule.cpp',
  'unwind/stack_memory.cpp',
)
