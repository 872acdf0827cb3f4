#include "report/symbols/find_sites.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "report/model/id_index.h"
#include "report/model/stack_text.h"
#include "report/support/text.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/frame_roles.h"
#include "report/symbols/unseen_allocator.h"
#include "report/symbols/wrappers.h"

namespace heapmon {
namespace {

using namespace symbols;

constexpr uint32_t kNone = UINT32_MAX;

// A stack's site, and what lies between it and the allocator.
struct SiteChoice {
  StackCursor site;
  StringId via = 0;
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
  SiteFinder(const Profile& profile, const SiteRules& rules)
      : profile_(profile),
        roles_(profile, rules),
        frame_sites_(profile.frames.size(), kNone),
        unnamed_sites_(profile.addresses.size(), kNone) {}

  Sites find() && {
    for (ModuleId id = 1; id < profile_.modules.size(); ++id) has_own_code_ |= !roles_.has_no_own_frame(id);
    if (has_own_code_) find_ends_of_library_runs();
    sites_.of_node.resize(profile_.nodes.size());
    sites_.via_of_node.resize(profile_.nodes.size());
    std::vector<bool> is_assigned(profile_.nodes.size());
    const auto assign_once = [&](NodeId node) {
      if (!is_assigned[node]) assign(node, choose(node));
      is_assigned[node] = true;
    };
    assign_once(0);
    for (const Row& row : profile_.rows) assign_once(row.node);
    for (const ThreadGroup& thread : profile_.threads) assign_once(thread.creator);
    for (const KnownAllocator& allocator : kKnownAllocators) {
      const auto has_it = [&](const Process& process) { return process.unseen.allocator == allocator.name; };
      if (std::ranges::any_of(profile_.processes, has_it)) charge_mappings_to_callers_of(allocator);
    }
    give_sites_their_main_via();
    sites_.wrappers = roles_.wrappers();
    return std::move(sites_);
  }

 private:
  // A stack may have hundreds of frames in libraries, or no others at all. For each node in such a run, this finds the
  // last that need be looked at: the outermost that can be named as `via`, or else the outermost.
  void find_ends_of_library_runs() {
    enum class Stop : uint8_t { own, nameless, named };
    std::vector<Stop> stops(profile_.addresses.size());
    for (AddressId id = 1; id < stops.size(); ++id) {
      const Address& address = profile_.addresses[id];
      if (address.mark != Mark::none || (address.module != 0 && !roles_.has_no_own_frame(address.module))) continue;
      const bool is_named = address.frame_count != 0 && !is_runtime(profile_, profile_.modules[address.module]);
      stops[id] = is_named ? Stop::named : Stop::nameless;
    }
    run_ends_.resize(profile_.nodes.size());
    for (NodeId id = 1; id < profile_.nodes.size(); ++id) {
      const Stop stop = stops[profile_.nodes[id].address];
      if (stop == Stop::own) continue;
      const NodeId end = run_ends_[profile_.nodes[id].parent];
      const bool is_better = end == 0 || (stop == Stop::named && stops[profile_.nodes[end].address] != Stop::named);
      run_ends_[id] = is_better ? id : end;
    }
  }

  // A function is a better `via` than the mere module of a frame that has no name.
  [[nodiscard]] StringId via_at(const StackCursor& cursor, StringId inner_via) const {
    if (cursor.frame() != nullptr && cursor.frame()->function != 0) return cursor.frame()->function;
    return inner_via != 0 ? inner_via : profile_.modules[cursor.address().module].name;
  }

  void go_outward(StackCursor& cursor, NodeId run_end) const {
    if (run_end != 0 && run_end != cursor.node()) {
      cursor = StackCursor(profile_, run_end);
    } else {
      cursor.step_outward();
    }
  }

  SiteChoice choose(NodeId node) {
    std::optional<SiteChoice> in_library;
    StringId via = 0;
    for (StackCursor cursor(profile_, node); !cursor.is_done();) {
      const Address& address = cursor.address();
      // The site may have been among the frames that these stand for, so no other frame is taken for it.
      const bool is_cut = address.mark == Mark::folded_cut || address.mark == Mark::unloaded;
      if (is_cut && (!in_library || roles_.has_own_program())) return {cursor};
      // Generated code is a site only if it calls the allocator itself.
      const bool is_generated = address.module == 0 && address.mark == Mark::none;
      if (is_generated && !in_library) return {cursor, via};
      const Role role = is_generated ? Role::runtime : roles_.of(cursor);
      if (role == Role::own || (role == Role::library && !has_own_code_)) return {cursor, via};
      if (role == Role::library && !in_library) in_library = {cursor, via};
      if (role == Role::library || (role == Role::wrapper && cursor.frame() != nullptr)) via = via_at(cursor, via);
      // What a standard container's allocator calls is of no interest to the line that uses the container.
      if (role == Role::runtime && !in_library) via = 0;
      const NodeId end = in_library ? run_ends_[cursor.node()] : 0;
      go_outward(cursor, end);
    }
    return in_library.value_or(SiteChoice{StackCursor(profile_, node)});
  }

  void assign(NodeId node, const SiteChoice& choice) {
    const Frame* frame = choice.site.frame();
    SiteIndex& site =
        frame == nullptr ? unnamed_sites_[choice.site.address_id()] : frame_sites_[frame - profile_.frames.data()];
    if (site == kNone) site = add_site(choice.site.address_id(), choice.site.frame_index());
    sites_.of_node[node] = site;
    sites_.via_of_node[node] = choice.via;
  }

  // An unseen allocator's mapping belongs to the innermost line of the user's outside the allocator.
  void charge_mappings_to_callers_of(const KnownAllocator& allocator) {
    for (const Row& row : profile_.rows) {
      if (row.kind != Kind::anonymous_mapping) continue;
      std::optional<StackCursor> caller;
      for (StackCursor cursor(profile_, row.node); !cursor.is_done(); cursor.step_outward()) {
        const Frame* frame = cursor.frame();
        if (frame == nullptr || is_runtime(profile_, profile_.modules[cursor.address().module])) continue;
        if (is_frame_of(allocator, profile_, *frame) || is_allocator_entry(profile_.strings[frame->function])) {
          caller.reset();
          continue;
        }
        const Role role = roles_.of(cursor);
        const bool is_better =
            caller ? role == Role::own && roles_.of(*caller) != Role::own : role == Role::own || role == Role::library;
        if (is_better) caller = cursor;
      }
      if (caller) assign(row.node, {*caller});
    }
  }

  // One line may call several library functions. The one that allocated the most speaks for it.
  void give_sites_their_main_via() {
    std::unordered_map<uint64_t, int64_t> bytes;                           // By site and via.
    std::vector<int64_t> most(sites_.all.size());                          // It starts with the bytes that have no via.
    std::vector<std::pair<StringId, int64_t*>> latest(sites_.all.size());  // It saves most searches.
    for (const Row& row : profile_.rows) {
      const SiteIndex site = sites_.of_node[row.node];
      const StringId via = sites_.via_of_node[row.node];
      if (via != 0 && via != latest[site].first) latest[site] = {via, &bytes[uint64_t{site} << 32 | via]};
      int64_t& sum = via == 0 ? most[site] : *latest[site].second;
      sum = wrapping_sum(sum, row.figures.total_bytes);
    }
    for (const auto& [key, sum] : bytes) {
      Site& site = sites_.all[key >> 32];
      const auto via = static_cast<StringId>(key);
      if (std::pair(sum, profile_.strings[via]) <= std::pair(most[key >> 32], profile_.strings[site.via])) continue;
      most[key >> 32] = sum;
      site.via = via;
    }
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
  FrameRoles roles_;
  bool has_own_code_ = false;
  std::vector<NodeId> run_ends_;          // By node; 0 if it is in no run.
  std::vector<SiteIndex> frame_sites_;    // By frame.
  std::vector<SiteIndex> unnamed_sites_;  // By address.
  IdIndex index_;
  Sites sites_;
};

}  // namespace

SiteRules site_rules_of(const Settings& settings) {
  return {.skip = std::string(text_in(settings.skip)), .own = std::string(text_in(settings.own))};
}

Sites find_sites(const Profile& profile, const SiteRules& rules) { return SiteFinder(profile, rules).find(); }

}  // namespace heapmon
