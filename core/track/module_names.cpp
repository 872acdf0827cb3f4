#include "core/track/module_names.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/host/nameless_files.h"
#include "core/os/own_descriptors.h"
#include "core/os/proc_files.h"

namespace heapmon {

void ModuleNames::start(ProfileFile& profile, OwnMemory& memory, CodeMap& code, const link_map* own_module,
                        const link_map* allocator_module) {
  profile_ = &profile;
  code_ = &code;
  ids_.start(1);
  own_module_ = own_module;
  allocator_module_ = allocator_module;
  code.start(
      memory, [](void* self, const link_map* map) { return static_cast<ModuleNames*>(self)->name(map); },
      [](void* self, uint16_t id) { return static_cast<ModuleNames*>(self)->path_of(id); }, this);
  // Now, while /proc is in reach.
  code.rule_for(LoadedObject(LoadedObject::first()).extent().start + 1);
}

const char* ModuleNames::path_of(uint16_t id) {
  if (load_relaxed(are_paths_forbidden_)) return nullptr;
  path_.cut_to(0) << profile_->text(profile_->at<TableId::modules>(id).path);
  return path_.c_str();
}

// Returns the inode of the mapped file, if it came to look at the mappings; otherwise 0.
uint64_t ModuleNames::find_path(const link_map* map) {
  path_.cut_to(0) << map->l_name;
  const bool is_descriptor = path_.view().starts_with("/proc/") || path_.view().starts_with("/dev/fd/");
  if ((path_.view().starts_with('/') && !is_descriptor) || load_relaxed(are_paths_forbidden_)) return 0;
  // The program has no name here, and a relative one may date from another working folder.
  const auto inside = reinterpret_cast<uintptr_t>(map->l_ld) != 0 ? reinterpret_cast<uintptr_t>(map->l_ld)
                                                                  : LoadedObject(map).extent().start;
  uint64_t inode = 0;
  const auto take_name = [&](const MapsLine& mapping) {
    if (mapping.end <= inside) return true;
    if (!mapping.name.empty()) path_.cut_to(0) << mapping.name_when_mapped();
    inode = mapping.inode;
    return false;
  };
  without_racing_for_descriptors([&] { for_each_mapping(line_, take_name); });
  if (!path_.view().starts_with('/')) guess_path(map);
  return inode;
}

// Without /proc. A wrong guess gives no wrong names, as the build id is checked.
void ModuleNames::guess_path(const link_map* map) {
  const char* given = map == LoadedObject::first() ? reinterpret_cast<const char*>(getauxval(AT_EXECFN)) : map->l_name;
  // The vDSO has a name and no file.
  if (given == nullptr || (map != LoadedObject::first() && base_name(given) == given)) return;
  path_.cut_to(0);
  if (*given != '/' && system_call(SYS_getcwd, line_.data(), line_.size()) > 0) path_ << line_.data() << "/";
  path_ << given;
}

uint16_t ModuleNames::name(const link_map* map) {
  const LoadedObject object(map);
  const AddressRange extent = object.extent();
  const uint64_t inode = find_path(map);
  struct stat status {};
  const bool is_nameless = find_nameless_file(inode, status);
  if (!is_nameless && !load_relaxed(are_paths_forbidden_))
    system_call(SYS_newfstatat, AT_FDCWD, path_.c_str(), &status, 0);

  format::Module module{};
  module.load_bias = map->l_addr;
  module.start = extent.start;
  module.end = extent.end;
  module.device = status.st_dev;
  module.inode = status.st_ino;
  module.file_size = static_cast<uint64_t>(status.st_size);
  module.modified_ns = static_cast<uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec);
  if (is_nameless) module.modified_ns = nameless_file_stamp(module.modified_ns, inode);
  const std::span<const uint8_t> build_id = object.build_id();
  module.build_id_size = static_cast<uint8_t>(std::min(build_id.size(), module.build_id.size()));
  std::copy_n(build_id.begin(), module.build_id_size, module.build_id.begin());
  module.is_program = map == LoadedObject::first() ? 1 : 0;
  module.is_heapmon = map == own_module_ ? 1 : 0;
  module.is_allocator = map == allocator_module_ ? 1 : 0;

  // A plugin that is loaded again keeps its id, and so its stacks keep their rows.
  const uint32_t count = profile_->size<TableId::modules>();
  for (uint16_t id = 1; id < count; ++id) {
    format::Module& known = profile_->at<TableId::modules>(id);
    if (known.inode != module.inode || code_->is_loaded(id) || ids_.is_free(id) || known.build_id != module.build_id ||
        known.modified_ns != module.modified_ns || profile_->text(known.path) != path_.view()) {
      continue;
    }
    module.path = known.path;
    module.path_room = known.path_room;
    known = module;
    return id;
  }
  return add(module);
}

uint16_t ModuleNames::add(format::Module module) {
  static_assert(CodeMap::kMaxModules <= format::kModuleLimit);
  const uint32_t id = ids_.next();
  if (id == CodeMap::kMaxModules) profile_->note_gap(format::kGapModuleLimit);
  if (id == CodeMap::kMaxModules || !profile_->reserve(TableId::modules, id)) return 0;
  format::Module& place = profile_->at<TableId::modules>(id);
  const std::string_view path = path_.view();
  const format::Text old{place.path.start, place.path_room};
  if (path.size() <= old.length && uint64_t{old.start} + old.length <= profile_->size<TableId::text>()) {
    std::ranges::copy(path, &profile_->at<TableId::text>(old.start));
    module.path = {old.start, static_cast<uint32_t>(path.size())};
    module.path_room = old.length;
  } else {
    // Doubling keeps the text that an id leaves behind smaller than what it has.
    module.path_room = std::max(static_cast<uint32_t>(path.size()), std::min<uint32_t>(2 * old.length, sizeof path_));
    module.path = profile_->add_text(path, module.path_room);
    if (module.path.length == 0) module.path_room = 0;
  }
  place = module;
  library_code_.forget(static_cast<uint16_t>(id));
  ids_.take_next();
  profile_->set_size(TableId::modules, ids_.end());
  return static_cast<uint16_t>(id);
}

void ModuleNames::end_census(bool are_stacks_counted) {
  for (uint32_t id = 1; id < ids_.end(); ++id) {
    if (!are_stacks_counted || code_->is_loaded(static_cast<uint16_t>(id))) ids_.keep(id);
  }
  ids_.end_census();
}

}  // namespace heapmon
