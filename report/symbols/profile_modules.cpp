#include "report/symbols/profile_modules.h"

#include <filesystem>

#include "report/model/local_pid.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/symbol_folders.h"

namespace heapmon::symbols {

ProfileModules::ProfileModules(const Profile& profile, const SymbolOptions& options)
    : profile_(profile),
      options_{.pid = profile.processes.empty() ? 0 : local_pid(profile.processes[0]),
               .debuginfod = options.debuginfod,
               .root = options.root,
               .held_files = options.held_files,
               .folders = options.folders},
      opened_(profile.modules.size()) {
  for (const Process& process : profile.processes) {
    for (std::string& folder : split_folders(process.settings.symbols.data(), process.start_folder)) {
      options_.folders.push_back(std::move(folder));
    }
    options_.start_folder = process.start_folder;
    if (!process.path.empty()) options_.profile_folder = std::filesystem::path(process.path).replace_filename(".");
  }
  for (const Module& module : profile.modules) {
    if (module.is_program) options_.program = profile.strings[module.path];
  }
}

ModuleSymbols& ProfileModules::of(ModuleId id) {
  if (!opened_[id]) {
    const Module& module = profile_.modules[id];
    const ModuleIdentity identity{
        .path = std::string(profile_.strings[module.path]),
        .build_id = std::string(profile_.strings[module.build_id]),
        .file_size = module.file_size,
        .modified_ns = module.modified_ns,
        .inode = module.inode,
        .was_found = profile_.is_compact && module.symbols != Symbols::unread && module.symbols < Symbols::missing};
    // The runtime's lines are nobody's answer, and unpacking glibc's takes longer than all the rest of a report.
    const Detail detail = is_runtime(profile_, module) ? Detail::functions : Detail::lines;
    opened_[id] = std::make_unique<ModuleSymbols>(identity, options_, detail);
  }
  return *opened_[id];
}

}  // namespace heapmon::symbols
