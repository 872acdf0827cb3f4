#include "report/symbols/inference/infer_types.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "report/model/id_index.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/block_trace.h"
#include "report/symbols/inference/container_types.h"
#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/inference/library_types.h"
#include "report/symbols/inference/merged_code.h"
#include "report/symbols/inference/rust_types.h"
#include "report/symbols/inference/time_limit.h"
#include "report/symbols/names.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

// No answer rests on more of a stack than this many addresses.
constexpr size_t kDeepestLook = 16;
// Reading code costs about 0.1 ms a call. Stacks are taken largest first, and past this many calls, or this much time,
// only names are used. Even those stop in the end.
constexpr size_t kMostTracedCalls = 5000;
constexpr std::chrono::milliseconds kTimeForCode{1000}, kTimeInAll{2000};
constexpr size_t kGroupsPerClockReading = 32;

// The rows that begin alike, as far as their type depends on it.
struct Group {
  std::vector<AddressId> start;  // Innermost first.
  std::vector<RowId> rows;
  int64_t bytes = 0;
};

struct DescribedFunction {
  Die die;
  DebugInfo* info = nullptr;
};

class Inference {
 public:
  Inference(Profile& profile, ProfileModules& modules)
      : profile_(profile), modules_(modules), tracers_(profile.modules.size()), is_traced_(profile.addresses.size()) {}

  void run() {
    for (Address& address : profile_.addresses) address.is_left_untyped = false;
    size_t count = 0;
    bool is_late = false;
    for (const Group& group : groups()) {
      if (group.start.empty()) continue;
      // Reading the clock is a system call, which takes as long as most groups do.
      is_late = is_late || (++count % kGroupsPerClockReading == 0 && time_in_all_.is_reached());
      if (is_late) {
        leave_untyped(group.start[0]);
        continue;
      }
      // Sizes serve only to check what the debug information suggests.
      const bool may_need_sizes = std::ranges::any_of(group.start, [this](AddressId id) { return has_lines(id); });
      const std::vector<Sizes> sizes = may_need_sizes ? sizes_of(group.rows) : std::vector<Sizes>{};
      const StringId type = profile_.strings.intern(type_of(group.start, sizes));
      if (type == 0) continue;
      for (const RowId row : group.rows) profile_.rows[row].type = type;
    }
    add_vtable_types();
  }

 private:
  void leave_untyped(AddressId id) { profile_.addresses[id].is_left_untyped = true; }

  [[nodiscard]] bool has_lines(AddressId id) const {
    return profile_.modules[profile_.addresses[id].module].symbols == Symbols::lines;
  }

  // Whether the address has a frame that is no library's, beyond which only a returned block is followed.
  [[nodiscard]] bool is_users(AddressId id) const {
    const Address& address = profile_.addresses[id];
    const auto frames = profile_.frames_of(address);
    if (is_runtime_[address.module] || frames.empty()) return !is_runtime_[address.module];
    return (frames.back().flags & kFrameIsStandard) == 0 &&
           !may_be_container_code(profile_.strings[frames.back().function]);
  }

  // It goes far enough for a few wrappers and the line that receives the block.
  void start_of(NodeId node, std::vector<AddressId>& start) const {
    start.clear();
    const int most_users = has_any_lines_ ? 4 : 1;
    for (int users = 0; node != 0 && users < most_users && start.size() < kDeepestLook;
         node = profile_.nodes[node].parent) {
      const AddressId address = profile_.nodes[node].address;
      if (profile_.addresses[address].module == 0) break;
      start.push_back(address);
      users += is_users_[address] ? 1 : 0;
    }
  }

  std::vector<Group> groups() {
    for (const Module& module : profile_.modules) {
      is_runtime_.push_back(is_runtime(profile_, module));
      has_any_lines_ = has_any_lines_ || module.symbols == Symbols::lines;
    }
    for (AddressId id = 0; id < profile_.addresses.size(); ++id) is_users_.push_back(is_users(id));
    std::vector<Group> groups;
    IdIndex index;
    std::vector<AddressId> start;
    for (RowId id = 0; id < profile_.rows.size(); ++id) {
      const Row& row = profile_.rows[id];
      if (row.kind != Kind::heap || row.figures.allocations == 0) continue;
      start_of(row.node, start);
      uint64_t hash = 0;
      for (const AddressId address : start) hash = mix_hash(hash, address);
      const uint32_t found =
          index.find_or_add(hash, groups.size(), [&](uint32_t known) { return groups[known].start == start; });
      if (found == groups.size()) groups.push_back({start, {}});
      groups[found].rows.push_back(id);
      groups[found].bytes = wrapping_sum(groups[found].bytes, row.figures.total_bytes);
    }
    std::ranges::stable_sort(groups, std::greater{}, &Group::bytes);
    return groups;
  }

  [[nodiscard]] std::vector<Sizes> sizes_of(std::span<const RowId> rows) const {
    const bool is_sampled = !profile_.processes.empty() && profile_.processes[0].settings.sample_bytes != 0;
    std::vector<Sizes> sizes;
    for (const RowId id : rows) {
      const Row& row = profile_.rows[id];
      const Figures figures = is_sampled ? Figures{} : row.figures;
      sizes.push_back(
          {row.first_size, static_cast<uint64_t>(figures.allocations), static_cast<uint64_t>(figures.total_bytes)});
    }
    return sizes;
  }

  std::string type_of(std::span<const AddressId> start, std::span<const Sizes> sizes) {
    std::vector<std::string_view> functions;
    std::vector<AddressId> owners;
    bool is_rust = false;
    for (const AddressId id : start) {
      const auto frames = profile_.frames_of(profile_.addresses[id]);
      if (frames.empty()) functions.emplace_back();
      for (const Frame& frame : frames) functions.push_back(profile_.strings[frame.function]);
      owners.resize(functions.size(), id);
      is_rust = is_rust || (id == start[0] && !frames.empty() && frames[0].language == Language::rust);
    }
    if (is_rust) return rust_type(rust_frames(start), sizes);
    NamedType named = type_from_names(functions);
    if (named.is_mere_storage) return {};
    if (!named.type.empty()) return holds_up(named, functions, owners) ? std::move(named.type) : "";
    const std::string traced = type_from_code(start, sizes);
    return traced.empty() ? "" : familiar_type(traced, functions);
  }

  // The function of that index among all the frames, innermost first. Null without debug information.
  DescribedFunction described(std::span<const AddressId> owners, size_t index) {
    if (index >= owners.size() || !has_lines(owners[index])) return {};
    const Address& address = profile_.addresses[owners[index]];
    size_t inner = 0;
    while (inner < index && inner + 1 < address.frame_count && owners[index - inner - 1] == owners[index]) ++inner;
    DebugInfo* info = modules_.of(address.module).debug_info();
    const std::vector<Die> functions = info == nullptr ? std::vector<Die>{} : info->functions_at(address.offset - 1);
    if (functions.empty() || functions.size() != address.frame_count) return {};
    return {functions[functions.size() - 1 - inner], info};
  }

  // Whether the debug information agrees that the names can be trusted.
  bool holds_up(const NamedType& named, std::span<const std::string_view> functions,
                std::span<const AddressId> owners) {
    const size_t witness = named.frames - 1;
    if (is_folded(owners[witness]) || (named.needs_lines && !has_lines(owners[witness]))) return false;
    if (functions[witness].find('<') == std::string_view::npos) return true;
    const auto [function, info] = described(owners, witness);
    if (!function) return !named.needs_members;
    if (named.needs_members && is_blank(pointee(function.type()))) return false;
    size_t caller = witness + 1;
    while (caller < functions.size() && functions[caller].starts_with("std::")) ++caller;
    const DescribedFunction user = described(owners, caller);
    const bool touches_memory =
        !functions[witness].ends_with("::allocate") || functions[witness].starts_with("std::allocator");
    return !merged_code_.may_stand_for_another(function, user.info == info ? user.die : Die(), touches_memory, *info);
  }

  bool is_folded(AddressId id) {
    const Address& address = profile_.addresses[id];
    const auto [entry, is_new] = is_folded_.try_emplace(id);
    if (is_new && !is_runtime_[address.module])
      entry->second = modules_.of(address.module).symbol_table().is_folded(address.offset - 1);
    return entry->second;
  }

  std::vector<RustFrame> rust_frames(std::span<const AddressId> start) {
    std::vector<RustFrame> frames;
    for (const AddressId id : start) {
      const Address& address = profile_.addresses[id];
      DebugInfo* info = modules_.of(address.module).debug_info();
      std::vector<Die> functions = info == nullptr ? std::vector<Die>{} : info->functions_at(address.offset - 1);
      if (functions.size() != address.frame_count) functions.assign(address.frame_count, Die());
      for (const Frame& frame : profile_.frames_of(address)) {
        frames.push_back({profile_.strings[frame.function], functions.back(), info});
        functions.pop_back();
      }
    }
    return frames;
  }

  const Evidence* evidence_at(AddressId id) {
    const Address& address = profile_.addresses[id];
    ModuleSymbols& module = modules_.of(address.module);
    if (module.binary() == nullptr) return nullptr;
    if (!is_traced_[id] && (traced_calls_ == kMostTracedCalls || time_for_code_.is_reached())) {
      leave_untyped(id);
      return nullptr;
    }
    if (has_lines(id) && is_folded(id)) return nullptr;
    traced_calls_ += is_traced_[id] ? 0 : 1;
    is_traced_[id] = true;
    if (!tracers_[address.module]) tracers_[address.module] = std::make_unique<BlockTracer>(module);
    return &tracers_[address.module]->evidence_at(address.offset);
  }

  std::string type_from_code(std::span<const AddressId> start, std::span<const Sizes> sizes) {
    while (!start.empty() && !has_lines(start.back())) start = start.first(start.size() - 1);
    Evidence all;
    Verdict verdict;
    for (size_t index = 0; index < start.size() && !verdict.is_exact && (index == 0 || all.is_returned); ++index) {
      const Evidence* evidence = evidence_at(start[index]);
      if (evidence == nullptr) break;
      if (index == 0) {
        all = *evidence;
      } else {
        all.add_caller(*evidence);
      }
      verdict = judge(all, sizes);
    }
    return verdict.type;
  }

  // The class's size is needed, since an object that merely begins with a polymorphic member has its vtable too.
  std::pair<std::string, uint64_t> class_of_vtable(const Address& vtable) {
    constexpr std::string_view kSymbol = "_ZTV";
    constexpr std::string_view kDemangled = "vtable for ";
    if (vtable.module == 0) return {};
    ModuleSymbols& module = modules_.of(vtable.module);
    DebugInfo* info = module.debug_info();
    const auto* symbol = info == nullptr ? nullptr : module.symbol_table().covering(vtable.offset - 1);
    if (symbol == nullptr || !std::string_view(symbol->name).starts_with(kSymbol)) return {};
    std::string name = demangle(symbol->name).text;
    if (!name.starts_with(kDemangled)) return {};
    name.erase(0, kDemangled.size());
    for (const uint64_t member : module.symbol_table().members_of(symbol->name + kSymbol.size())) {
      if (const Die type = find_class(info->unit_at(member), name, *info)) return {name, size_of(type)};
    }
    return {};
  }

  void add_vtable_types() {
    std::map<RowId, AddressId> vtable_of;  // 0 if the row's blocks have several.
    for (const VtableFinding& finding : profile_.vtables) {
      if (profile_.rows[finding.row].type != 0) continue;
      const auto [entry, is_new] = vtable_of.emplace(finding.row, finding.address);
      if (entry->second != finding.address) entry->second = 0;
    }
    std::map<AddressId, std::pair<std::string, uint64_t>> classes;
    for (const auto& [row, vtable] : vtable_of) {
      if (!classes.contains(vtable) && time_in_all_.is_reached()) {
        leave_untyped(profile_.nodes[profile_.rows[row].node].address);
        continue;
      }
      if (!classes.contains(vtable)) classes[vtable] = class_of_vtable(profile_.addresses[vtable]);
      const auto& [name, size] = classes[vtable];
      if (size != 0 && are_all(sizes_of({&row, 1}), size))
        profile_.rows[row].type = profile_.strings.intern(familiar_type(name, {}));
    }
  }

  Profile& profile_;
  ProfileModules& modules_;
  std::vector<std::unique_ptr<BlockTracer>> tracers_;  // By module.
  std::vector<bool> is_runtime_;                       // Likewise.
  std::vector<bool> is_traced_, is_users_;             // By address.
  std::unordered_map<AddressId, bool> is_folded_;
  MergedCode merged_code_;
  size_t traced_calls_ = 0;
  TimeLimit time_for_code_{kTimeForCode}, time_in_all_{kTimeInAll};
  bool has_any_lines_ = false;
};

}  // namespace

void infer_types(Profile& profile, ProfileModules& modules) { Inference(profile, modules).run(); }

}  // namespace heapmon::symbols
