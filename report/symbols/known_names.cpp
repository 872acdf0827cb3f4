#include "report/symbols/known_names.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

namespace heapmon {
namespace {

auto file_of(const Profile& profile, const Module& module) {
  return std::tuple(profile.strings[module.path], profile.strings[module.build_id], module.file_size,
                    module.modified_ns);
}

// Returns the address as it is in `into`, but for its module.
Address copy_frames(const Profile& from, Address address, Profile& into) {
  const auto first_frame = static_cast<uint32_t>(into.frames.size());
  for (Frame frame : from.frames_of(address)) {
    for (StringId* text : {&frame.function, &frame.file, &frame.linkage_name}) {
      *text = into.strings.intern_bytes(from.strings[*text]);
    }
    into.frames.push_back(frame);
  }
  address.first_frame = first_frame;
  return address;
}

}  // namespace

void copy_names(const Profile& known, Profile& profile) {
  // A file that was loaded several times is several modules, and the first of them stands for all.
  std::map<decltype(file_of(known, {})), ModuleId> files;
  std::vector<ModuleId> file_ids(known.modules.size());
  for (ModuleId id = 1; id < known.modules.size(); ++id) {
    file_ids[id] = files.try_emplace(file_of(known, known.modules[id]), id).first->second;
  }
  std::vector<ModuleId> same_file(profile.modules.size());
  for (ModuleId id = 1; id < profile.modules.size(); ++id) {
    if (const auto found = files.find(file_of(profile, profile.modules[id])); found != files.end())
      same_file[id] = found->second;
  }

  const auto place_of = [&](const Address* address) { return std::pair(file_ids[address->module], address->offset); };
  std::vector<const Address*> named;
  for (const Address& address : known.addresses) {
    if (address.is_resolved && address.module != 0 && address.mark == Mark::none) named.push_back(&address);
  }
  std::ranges::sort(named, {}, place_of);
  for (Address& address : profile.addresses) {
    if (address.is_resolved || address.mark != Mark::none) continue;
    const ModuleId module = address.module;
    const std::pair place(same_file[module], address.offset);
    const auto found = std::ranges::lower_bound(named, place, {}, place_of);
    if (found == named.end() || place_of(*found) != place) continue;
    address = copy_frames(known, **found, profile);
    const Module& source = known.modules[std::exchange(address.module, module)];
    profile.modules[module].symbols = source.symbols;
    profile.modules[module].debug_fault = source.debug_fault;
  }
}

Profile names_alone(const Profile& profile, std::span<const AddressId> addresses) {
  Profile names;
  names.processes.emplace_back();
  names.history_step_ms = profile.history_step_ms;  // A reader refuses 0.
  std::vector<ModuleId> module_ids(profile.modules.size());
  for (const AddressId id : addresses) {
    Address address = copy_frames(profile, profile.addresses[id], names);
    if (module_ids[address.module] == 0) {
      module_ids[address.module] = names.modules.size();
      Module& module = names.modules.emplace_back(profile.modules[address.module]);
      for (StringId* text : {&module.path, &module.name, &module.build_id}) {
        *text = names.strings.intern_bytes(profile.strings[*text]);
      }
    }
    address.module = module_ids[address.module];
    names.addresses.push_back(address);
  }
  return names;
}

}  // namespace heapmon
