processor_sources = files('frame_guess.cpp', 'prologue.cpp', 'stack_switch.cpp')
processor_args = [
  # A hook must leave its caller's vector registers alone: see os/shield.h.
  '-mgeneral-regs-only',
  # A hook reads its own return address, and hooks/jumps.cpp replaces it.
  '-mbranch-protection=none',
  # Without a PLT, GCC would load the address of the library's own functions too. The linker makes those calls direct.
  '-fplt',
]
