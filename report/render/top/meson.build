report_sources += files(
  'chart.cpp',
  'lines.cpp',
  'terminal.cpp',
  'view.cpp',
)
report_packages += dependency('ncursesw', static: true).partial_dependency(links: true, link_args: true)

descriptions = {}
foreach terminal : ['xterm', 'screen']
  dump = run_command('infocmp', '-0', '-q', '-Q2', terminal, check: true).stdout()
  descriptions += {terminal: dump.split()[-1]}
endforeach
configure_file(input: 'descriptions.h.in', output: 'descriptions.h', configuration: descriptions)
