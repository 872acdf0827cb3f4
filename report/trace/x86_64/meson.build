report_sources += files('blocked_stack.cpp', 'processor.cpp', 'tracee_registers.cpp')
