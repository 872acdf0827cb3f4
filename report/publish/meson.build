report_sources += files(
  'descendant_profiles.cpp',
  'export_folder.cpp',
  'finish.cpp',
  'interval_files.cpp',
  'kept_children.cpp',
  'merge_lock.cpp',
  'own_files.cpp',
  'rotation.cpp',
)
