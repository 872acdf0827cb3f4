format_sources = files('layout.cpp')
