report_sources += files(
  'descendant_profiles.cpp',
  'export_folder.cpp',
  'finish.cpp',
  'interval_files.cpp',
  'own_files.cpp',
  'rotation.cpp',
)
