processor_sources = files('frame_guess.cpp', 'prologue.cpp', 'stack_switch.cpp', 'undo.cpp')
# A hook must leave its caller's vector registers alone: see os/shield.h.
processor_args = ['-mno-sse', '-mno-mmx']
