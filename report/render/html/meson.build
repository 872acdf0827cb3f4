# The page is bundled with the D3 modules that it imports, and compiled into the command.
node_modules = get_option('node_modules')
foreach module : ['d3-scale', 'd3-shape']
  if not import('fs').is_dir(node_modules / module)
    error(f'@module@ is not in @node_modules@: install node-@module@, or set -Dnode_modules')
  endif
endforeach

page_styles = files(
  'page/main.css',
  'page/charts.css',
  'page/controls.css',
  'page/layout.css',
  'page/tables.css',
  'page/theme.css',
)
page_scripts = files(
  'page/main.js',
  'page/data.js',
  'page/dom.js',
  'page/findings.js',
  'page/flame.js',
  'page/flame_canvas.js',
  'page/flame_colours.js',
  'page/flame_tree.js',
  'page/format.js',
  'page/groups.js',
  'page/headline.js',
  'page/measures.js',
  'page/site_details.js',
  'page/site_name.js',
  'page/sites.js',
  'page/table.js',
  'page/theme.js',
  'page/timeline.js',
  'page/timeline_chart.js',
  'page/tooltip.js',
)

esbuild = find_program('esbuild')
xxd = find_program('xxd')
page_parts = {'html': files('page/index.html')}
foreach kind, sources : {'css': page_styles, 'js': page_scripts}
  page_parts += {
    kind: custom_target(
      input: sources,
      output: f'page.@kind@',
      command: [esbuild, '@INPUT0@', '--bundle', '--minify', '--log-level=warning', '--outfile=@OUTPUT@'],
      env: {'NODE_PATH': node_modules},
    ),
  }
endforeach
foreach kind, part : page_parts
  report_sources += custom_target(
    input: part,
    output: f'page_@kind@.c',
    command: [xxd, '-i', '-n', f'heapmon_page_@kind@', '@INPUT@'],
    capture: true,
  )
endforeach

report_sources += files(
  'diff_page.cpp',
  'page_data.cpp',
  'page_findings.cpp',
  'page_stacks.cpp',
  'report_page.cpp',
)
