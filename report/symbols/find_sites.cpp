#include "report/symbols/find_sites.h"

#include <algorithm>
#include <optional>

#include "report/model/id_index.h"
#include "report/model/stack_text.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/names.h"
#include "report/symbols/unseen_allocator.h"
#include "report/symbols/wrappers.h"

namespace heapmon {
namespace {

using namespace symbols;

constexpr uint32_t kNone = UINT32_MAX;

// In a stripped module, a wrapper's helpers have no names. This many frames beneath it are taken to be its own.
constexpr uint8_t kUnnamedHelpers = 2;

enum class Role : uint8_t {
  unknown,
  user,
  unnamed,
  library,
  wrapper,
  allocate,  // The user's, unless a standard container called it: then it is that container's allocator.
};

// The roles of an address's frames, reduced to what a stack through it needs.
struct AddressRoles {
  uint32_t user_frame = kNone;
  Role innermost = Role::unknown;
  Role chosen = Role::unknown;  // Of user_frame; `allocate` only if its caller is at another address.
};

uint64_t hash_text(uint64_t hash, std::string_view text) {
  for (const char letter : text) hash = (hash ^ static_cast<uint8_t>(letter)) * 0x100000001b3;
  return mix_hash(hash, text.size());
}

// It starts with a letter, so that no spreadsheet takes it for a number.
std::string id_text(uint64_t hash) {
  constexpr std::string_view kDigits = "abcdefghjkmnpqrstvwxyz0123456789";
  std::string id(1, kDigits[hash >> 60]);
  for (; id.size() < 10; hash >>= 5) id += kDigits[hash % kDigits.size()];
  return id;
}

class SiteFinder {
 public:
  SiteFinder(const Profile& profile, std::string_view skip_globs)
      : profile_(profile),
        skip_(skip_globs),
        function_roles_(profile.strings.size()),
        address_roles_(profile.addresses.size()),
        user_sites_(profile.addresses.size(), kNone),
        innermost_sites_(profile.addresses.size(), kNone) {
    for (const Module& module : profile.modules) {
      is_library_.push_back(is_runtime(profile, module) || skip_.matches_module(profile.strings[module.name]));
    }
  }

  Sites find() && {
    const std::vector<AddressId> owners = find_owners();
    sites_.of_node.resize(profile_.nodes.size());
    const auto assign = [&](NodeId node) {
      const AddressId owner = owners[node];
      const AddressId address = owner != 0 ? owner : profile_.nodes[node].address;
      SiteIndex& site = (owner != 0 ? user_sites_ : innermost_sites_)[address];
      if (site == kNone) site = add_site(address, owner != 0 ? address_roles_[owner].user_frame : 0);
      sites_.of_node[node] = site;
    };
    assign(0);
    for (const Row& row : profile_.rows) assign(row.node);
    for (const ThreadGroup& thread : profile_.threads) assign(thread.creator);
    for (const KnownAllocator& allocator : kKnownAllocators) {
      const auto has_it = [&](const Process& process) { return process.unseen.allocator == allocator.name; };
      if (std::ranges::any_of(profile_.processes, has_it)) charge_mappings_to_callers_of(allocator);
    }
    return std::move(sites_);
  }

 private:
  // For each node, the innermost address on its stack that has a frame of the user's; or 0.
  std::vector<AddressId> find_owners() {
    std::vector<AddressId> owners(profile_.nodes.size());
    std::vector<uint8_t> helpers_left(profile_.nodes.size());
    for (NodeId id = 1; id < profile_.nodes.size(); ++id) {
      const Node& node = profile_.nodes[id];
      const AddressId caller = profile_.nodes[node.parent].address;
      const AddressRoles& roles = roles_of(node.address);
      const bool is_helper = roles.chosen == Role::unnamed && helpers_left[node.parent] > 0 &&
                             profile_.addresses[caller].module == profile_.addresses[node.address].module;
      const bool is_allocator = roles.chosen == Role::allocate && roles_of(caller).innermost == Role::library;
      if (is_helper) helpers_left[id] = helpers_left[node.parent] - 1;
      if (roles.innermost == Role::wrapper || profile_.addresses[node.address].calls_wrapper)
        helpers_left[id] = kUnnamedHelpers;
      owners[id] = roles.user_frame == kNone || is_helper || is_allocator ? owners[node.parent] : node.address;
    }
    return owners;
  }

  // An unseen allocator's mapping belongs to the innermost line of the user's outside the allocator.
  void charge_mappings_to_callers_of(const KnownAllocator& allocator) {
    for (const Row& row : profile_.rows) {
      AddressId caller = 0;
      uint32_t frame = 0;
      for (NodeId node = row.kind == Kind::anonymous_mapping ? row.node : 0; node != 0;
           node = profile_.nodes[node].parent) {
        const AddressId id = profile_.nodes[node].address;
        const auto frames = profile_.frames_of(profile_.addresses[id]);
        for (uint32_t index = 0; index < frames.size() && !is_library_[profile_.addresses[id].module]; ++index) {
          const bool is_inside = is_frame_of(allocator, profile_, frames[index]) ||
                                 is_allocator_entry(profile_.strings[frames[index].function]);
          if (is_inside) caller = 0;
          if (is_inside || caller != 0 || role_of(frames[index]) != Role::user) continue;
          caller = id;
          frame = index;
        }
      }
      if (caller != 0) sites_.of_node[row.node] = add_site(caller, frame);
    }
  }

  const AddressRoles& roles_of(AddressId id) {
    AddressRoles& roles = address_roles_[id];
    if (roles.innermost == Role::unknown) roles = classify(id);
    return roles;
  }

  AddressRoles classify(AddressId id) {
    const Address& address = profile_.addresses[id];
    // The site may have been among the frames that these stand for, so no other frame is taken for it.
    if (address.mark == Mark::folded_cut || address.mark == Mark::unloaded) return {0, Role::user, Role::user};
    if (id == 0 || address.mark != Mark::none || is_library_[address.module]) return {.innermost = Role::library};
    const auto frames = profile_.frames_of(address);
    if (frames.empty()) return {0, Role::unnamed, Role::unnamed};
    const Role innermost = role_of(frames[0]);
    for (uint32_t index = 0; index < frames.size(); ++index) {
      Role role = role_of(frames[index]);
      if (role == Role::allocate && index + 1 < frames.size()) {
        role = role_of(frames[index + 1]) == Role::library ? Role::wrapper : Role::user;
      }
      if (role != Role::library && role != Role::wrapper) return {index, innermost, role};
    }
    return {.innermost = innermost};
  }

  Role role_of(const Frame& frame) {
    if ((frame.flags & (kFrameIsStandard | kFrameIsImplicit)) != 0) return Role::library;
    Role& role = function_roles_[frame.function];
    if (role != Role::unknown) return role;
    const std::string_view name = profile_.strings[frame.function];
    if (is_known_wrapper(name) || skip_.matches_function(name)) return role = Role::wrapper;
    return role = name.ends_with("::allocate") || name.ends_with("::do_allocate") ? Role::allocate : Role::user;
  }

  [[nodiscard]] std::string name_without_symbols(AddressId id) const {
    const Address& address = profile_.addresses[id];
    if (id == 0) return "(no stack)";
    if (address.mark != Mark::none) return std::string(name_of(address.mark));
    // Its address differs from run to run.
    return address.module == 0 ? "(generated code)" : module_and_offset(profile_, address);
  }

  SiteIndex add_site(AddressId id, uint32_t frame_index) {
    const Address& address = profile_.addresses[id];
    const Frame frame = address.frame_count == 0 ? Frame{} : profile_.frames_of(address)[frame_index];
    Site site{
        .id = {},
        .function = frame.function != 0 ? std::string(profile_.strings[frame.function]) : name_without_symbols(id),
        .file = frame.file,
        .line = frame.line,
        .module = profile_.modules[address.module].name,
        .language = frame.language,
        .address = id,
        .frame = frame_index};
    uint64_t hash = site.line;
    for (const std::string_view text : {profile_.strings[site.module], profile_.strings[site.file], {site.function}}) {
      hash = hash_text(hash, text);
    }
    const auto fresh = static_cast<SiteIndex>(sites_.all.size());
    const SiteIndex index = index_.find_or_add(hash, fresh, [&](SiteIndex known) {
      const Site& other = sites_.all[known];
      return other.function == site.function && other.file == site.file && other.line == site.line &&
             other.module == site.module;
    });
    if (index == fresh) {
      site.id = id_text(hash);
      sites_.all.push_back(std::move(site));
    }
    return index;
  }

  const Profile& profile_;
  SkipList skip_;
  std::vector<bool> is_library_;      // By module.
  std::vector<Role> function_roles_;  // By name.
  std::vector<AddressRoles> address_roles_;
  std::vector<SiteIndex> user_sites_, innermost_sites_;  // By address.
  IdIndex index_;
  Sites sites_;
};

}  // namespace

Sites find_sites(const Profile& profile, std::string_view skip_globs) { return SiteFinder(profile, skip_globs).find(); }

}  // namespace heapmon
