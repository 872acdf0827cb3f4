report_sources += files('blocked_stack.cpp', 'injected_code.cpp', 'processor.cpp', 'tracee_registers.cpp')
