preload_sources = files('hooks/malloc.cpp')
preload_dependencies = [format_dependency]
preload_options = {'cpp_args': in_process_args}
