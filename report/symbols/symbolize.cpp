#include "report/symbols/symbolize.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/infer_types.h"
#include "report/symbols/inference/tail_calls.h"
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
    profile.modules[batch.module].symbols = status_of(modules.of(batch.module).availability());
    for (size_t index = 0; index < batch.addresses.size(); ++index) {
      store(batch.frames[index], profile.addresses[batch.addresses[index]], profile);
    }
  }
  for (Address& address : profile.addresses) address.is_resolved = true;
}

// An earlier reading's may not hold for the stacks that have appeared since.
void forget_tail_calls(Profile& profile) {
  for (Address& address : profile.addresses) {
    for (; address.frame_count > 0 && (profile.frames[address.first_frame].flags & kFrameIsTailCall) != 0;
         --address.frame_count) {
      ++address.first_frame;
    }
  }
}

void add_tail_calls(Profile& profile, ProfileModules& modules) {
  for (const auto& [id, jumps] : find_tail_calls(profile, modules)) {
    Address& address = profile.addresses[id];
    const auto own = profile.frames_of(address);
    const std::vector<Frame> callers(own.begin(), own.end());
    address.first_frame = profile.frames.size();
    for (size_t left = jumps.size(); left > 0; --left) {
      append(modules.of(address.module).frames_at(jumps[left - 1]), kFrameIsTailCall, profile);
    }
    profile.frames.insert(profile.frames.end(), callers.begin(), callers.end());
    address.frame_count = profile.frames.size() - address.first_frame;
  }
}

}  // namespace

void symbolize(Profile& profile, const SymbolOptions& options) {
  ProfileModules modules(profile, options);
  forget_tail_calls(profile);
  resolve_addresses(profile, modules);
  if (options.with_types) infer_types(profile, modules);
  add_tail_calls(profile, modules);
  mark_wrapper_calls(profile, modules);
  find_unseen_allocator(profile, modules);
}

}  // namespace heapmon
