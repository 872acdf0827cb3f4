#include "report/symbols/symbolize.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <utility>

#include "report/store/kept_names.h"
#include "report/symbols/debug_info.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/find_mistakes.h"
#include "report/symbols/inference/find_wrappers.h"
#include "report/symbols/inference/infer_types.h"
#include "report/symbols/inference/static_libraries.h"
#include "report/symbols/inference/tail_calls.h"
#include "report/symbols/known_names.h"
#include "report/symbols/profile_modules.h"
#include "report/symbols/unseen_allocator.h"

namespace heapmon {
namespace {

using namespace symbols;

constexpr size_t kMostThreads = 4;
constexpr size_t kSmallestShare = 256;  // Fewer addresses than this are not worth a thread.

// The unresolved addresses of one module, in order, and what was found for each.
struct Batch {
  ModuleId module = 0;
  std::vector<AddressId> addresses;
  std::vector<std::vector<SourceFrame>> frames;
  std::vector<std::unique_ptr<ModuleSymbols>> twins;  // The frames refer to them.
};

size_t usable_threads() {
  cpu_set_t processors;
  if (sched_getaffinity(0, sizeof(processors), &processors) != 0) return kMostThreads;
  return std::min<size_t>(CPU_COUNT(&processors), kMostThreads);
}

// Calls `work(i)` for each i below `count`. A thread that cannot be started leaves its share to the caller.
template <typename Work>
void in_parallel(size_t count, size_t threads, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  }
  take_turns();
  for (auto& helper : helpers) helper.get();
}

// The largest first, so that the threads end together.
std::vector<Batch> unresolved_batches(const Profile& profile) {
  std::vector<Batch> batches(profile.modules.size());
  for (AddressId id = 1; id < profile.addresses.size(); ++id) {
    const Address& address = profile.addresses[id];
    if (address.is_resolved || address.module == 0 || address.mark != Mark::none) continue;
    batches[address.module].module = address.module;
    batches[address.module].addresses.push_back(id);
  }
  std::erase_if(batches, [](const Batch& batch) { return batch.addresses.empty(); });
  std::ranges::sort(batches, std::greater{}, [](const Batch& batch) { return batch.addresses.size(); });
  return batches;
}

void resolve(Batch& batch, const Profile& profile, ModuleSymbols& module) {
  const auto offset_of = [&](AddressId id) { return profile.addresses[id].offset; };
  std::ranges::sort(batch.addresses, {}, offset_of);
  const size_t count = batch.addresses.size();
  batch.frames.resize(count);
  // Neighbours share their compilation units, so each thread takes one run of them.
  const size_t shares = std::clamp<size_t>(count / kSmallestShare, 1, usable_threads());
  while (batch.twins.size() + 1 < shares) batch.twins.push_back(module.twin());
  in_parallel(shares, shares, [&](size_t share) {
    ModuleSymbols& reader = share == 0 ? module : *batch.twins[share - 1];
    for (size_t index = count * share / shares; index < count * (share + 1) / shares; ++index) {
      batch.frames[index] = reader.frames_at(offset_of(batch.addresses[index]) - 1);
    }
  });
}

Symbols status_of(Availability availability) {
  constexpr std::array kInOrder{Symbols::lines, Symbols::functions, Symbols::none, Symbols::changed, Symbols::missing};
  return kInOrder[static_cast<size_t>(availability)];
}

void append(const std::vector<SourceFrame>& frames, uint8_t more_flags, Profile& profile) {
  for (const SourceFrame& frame : frames) {
    const int flags = (frame.is_standard ? kFrameIsStandard : 0) | (frame.is_implicit ? kFrameIsImplicit : 0);
    profile.frames.push_back(
        {.function = profile.strings.intern(frame.function),
         .file = profile.strings.intern(frame.file),
         .line = frame.line,
         .function_line = frame.function_line,
         .linkage_name = profile.strings.intern(frame.is_standard && frame.is_inlined ? "" : frame.symbol),
         .language = frame.language,
         .flags = static_cast<uint8_t>(flags | more_flags)});
  }
}

void store(const std::vector<SourceFrame>& frames, Address& address, Profile& profile) {
  if (frames.size() == 1 && frames[0].function.empty() && frames[0].file.empty()) return;
  address.first_frame = profile.frames.size();
  address.frame_count = frames.size();
  append(frames, 0, profile);
}

void resolve_addresses(Profile& profile, ProfileModules& modules) {
  std::vector<Batch> batches = unresolved_batches(profile);
  // The runtime's modules are read without their lines, which is quicker than starting a thread.
  const size_t slow_batches = std::ranges::count_if(
      batches, [&](const Batch& batch) { return !is_runtime(profile, profile.modules[batch.module]); });
  in_parallel(batches.size(), std::min(slow_batches, usable_threads()),
              [&](size_t index) { resolve(batches[index], profile, modules.of(batches[index].module)); });

  for (const Batch& batch : batches) {
    Module& module = profile.modules[batch.module];
    const Symbols before = std::exchange(module.symbols, status_of(modules.of(batch.module).availability()));
    // Addresses that were named earlier may have met a fault that these did not.
    const DebugFault earlier = before == module.symbols ? module.debug_fault : DebugFault::none;
    module.debug_fault = std::max(earlier, modules.of(batch.module).fault());
    for (size_t index = 0; index < batch.addresses.size(); ++index) {
      store(batch.frames[index], profile.addresses[batch.addresses[index]], profile);
    }
  }
  for (Address& address : profile.addresses) address.is_resolved = true;
}

std::span<const Frame> tail_calls_at(const Address& address, const Profile& profile) {
  const auto frames = profile.frames_of(address);
  return {frames.begin(),
          std::ranges::find_if(frames, [](const Frame& frame) { return (frame.flags & kFrameIsTailCall) == 0; })};
}

// What an earlier reading found holds until a stack shows one of those functions beneath the call. Then it is searched
// for again; all other calls need no debug information.
void doubt_tail_calls(Profile& profile) {
  for (const Node& node : profile.nodes) {
    Address& caller = profile.addresses[profile.nodes[node.parent].address];
    const auto callee = profile.frames_of(profile.addresses[node.address]);
    if (!caller.is_searched_for_jumps || callee.empty()) continue;
    caller.is_searched_for_jumps =
        std::ranges::count(tail_calls_at(caller, profile), callee.back().function, &Frame::function) == 0;
  }
}

// Types and tail calls are found from the frames that are really on the stack. Returns the addresses that had others.
std::map<AddressId, Address> set_tail_calls_aside(Profile& profile) {
  std::map<AddressId, Address> whole;
  for (AddressId id = 1; id < profile.addresses.size(); ++id) {
    Address& address = profile.addresses[id];
    const size_t count = tail_calls_at(address, profile).size();
    if (count == 0) continue;
    whole.emplace(id, address);
    address.first_frame += count;
    address.frame_count -= count;
  }
  return whole;
}

void add_tail_calls(Profile& profile, ProfileModules& modules, std::map<AddressId, Address> earlier) {
  for (const auto& [id, jumps] : find_tail_calls(profile, modules)) {
    Address& address = profile.addresses[id];
    address.is_searched_for_jumps = true;
    earlier.erase(id);
    if (jumps.empty()) continue;
    const auto own = profile.frames_of(address);
    const std::vector<Frame> callers(own.begin(), own.end());
    address.first_frame = profile.frames.size();
    for (size_t left = jumps.size(); left > 0; --left) {
      ModuleSymbols& module = modules.of(address.module);
      const size_t first = profile.frames.size();
      append(module.frames_at(jumps[left - 1]), kFrameIsTailCall, profile);
      find_wrappers_at_jump(std::span(profile.frames).subspan(first), jumps[left - 1], module, profile);
    }
    profile.frames.insert(profile.frames.end(), callers.begin(), callers.end());
    address.frame_count = profile.frames.size() - address.first_frame;
  }
  for (const auto& [id, address] : earlier) profile.addresses[id] = address;
}

bool is_gone(const Module& module) { return module.symbols == Symbols::missing || module.symbols == Symbols::changed; }

// A module still counts as gone if any of its addresses is left without a name.
void use_kept_names(Profile& profile) {
  if (profile.kept_names.empty() || std::ranges::none_of(profile.modules, is_gone)) return;
  const std::vector<Module> before = profile.modules;
  for (Address& address : profile.addresses)
    address.is_resolved = address.frame_count != 0 || !is_gone(before[address.module]);
  copy_names(kept_names_of(profile), profile);
  for (Address& address : profile.addresses) {
    if (!std::exchange(address.is_resolved, true)) profile.modules[address.module] = before[address.module];
  }
}

void complete_symbols(Profile& profile, ProfileModules& modules, bool with_types) {
  resolve_addresses(profile, modules);
  doubt_tail_calls(profile);
  std::map<AddressId, Address> with_tail_calls = set_tail_calls_aside(profile);
  if (with_types) {
    infer_types(profile, modules);
    find_mistakes(profile, modules);
  }
  mark_static_libraries(profile, modules);
  find_wrappers(profile, modules);
  add_tail_calls(profile, modules, std::move(with_tail_calls));
  use_kept_names(profile);
}

// Makes the addresses unresolved for which better files are now at hand. Returns whether there are any.
bool reopen_addresses(Profile& profile, ProfileModules& modules, bool has_new_places) {
  enum class Gain : uint8_t { none, all, split_units };
  std::vector<Gain> gains(profile.modules.size());
  for (ModuleId id = 1; id < profile.modules.size(); ++id) {
    const Module& module = profile.modules[id];
    const bool lacks_units = module.debug_fault == DebugFault::split_missing;
    const bool could_gain = module.symbols > Symbols::lines && (has_new_places || !is_runtime(profile, module));
    if (!is_gone(module) && !lacks_units && !could_gain) continue;
    const Symbols now = status_of(modules.of(id).availability());
    if (now < std::min(module.symbols, Symbols::missing)) gains[id] = Gain::all;
    if (lacks_units && now == Symbols::lines) gains[id] = Gain::split_units;
  }
  bool has_any = false;
  for (Address& address : profile.addresses) {
    const Gain gain = address.mark == Mark::none ? gains[address.module] : Gain::none;
    if (gain == Gain::none) continue;
    // A unit that is missing now may have been there before.
    if (gain == Gain::split_units && modules.of(address.module).debug_info()->lacks_split_unit(address.offset - 1))
      continue;
    profile.modules[address.module].debug_fault = DebugFault::none;
    address.is_resolved = address.is_searched_for_jumps = address.is_searched_for_wrapper = false;
    has_any = true;
  }
  return has_any;
}

}  // namespace

void symbolize(Profile& profile, const SymbolOptions& options) {
  ProfileModules modules(profile, options);
  complete_symbols(profile, modules, options.with_types);
  find_unseen_allocator(profile, modules);
}

void add_missing_symbols(Profile& profile, const SymbolOptions& options) {
  ProfileModules modules(profile, options);
  if (!reopen_addresses(profile, modules, !options.folders.empty() || options.debuginfod)) return;
  // A type that was found while the other binaries were at hand stays.
  std::vector<StringId> types(profile.rows.size());
  std::ranges::transform(profile.rows, types.begin(), &Row::type);
  complete_symbols(profile, modules, options.with_types);
  for (RowId id = 0; id < types.size(); ++id) {
    if (types[id] != 0) profile.rows[id].type = types[id];
  }
}

}  // namespace heapmon
