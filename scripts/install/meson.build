# What is installed besides the library and the command. Nothing names the prefix, so it may be moved.

# No Libs: a program that includes the header links against nothing.
import('pkgconfig').generate(
  name: 'heapmon',
  description: 'The C API of the heapmon heap profiler',
  variables: {'preload': '${prefix}' / get_option('libdir') / 'libheapmon.so'},
)

if not get_option('command')
  subdir_done()
endif

# The command writes its own manual page.
if meson.can_run_host_binaries()
  custom_target(
    'manual',
    output: 'heapmon.1',
    command: [heapmon, 'manual'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif

install_data('completion.bash', rename: 'heapmon', install_dir: get_option('datadir') / 'bash-completion/completions')
