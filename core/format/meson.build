format_sources = files('output_path.cpp', 'quantities.cpp', 'settings.cpp', 'settings_reader.cpp')
