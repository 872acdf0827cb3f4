#include "report/symbols/inference/find_wrappers.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "report/symbols/debug_info.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/wrapper_code.h"
#include "report/symbols/inference/wrapper_signature.h"
#include "report/symbols/wrapper_evidence.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

// The search moves outward along all stacks together, one address in each round.
constexpr size_t kMostRounds = 10;
constexpr size_t kMostAddressesInRound = 64;
constexpr size_t kMostClimbs = 2000;
// Decoding takes about 1 µs an instruction. The last two thirds are kept for functions with a notable share.
constexpr size_t kMostWrapperInstructions = 2400;
constexpr float kNotableShare = 0.01F;
constexpr ArgumentSet kFirstArgument = 1;

// What the frame just inside has turned out to be.
enum class Beneath : uint8_t { other, allocator, wrapper };

uint8_t verdict_of_signature(const Signature& signature, std::string_view function, Beneath beneath) {
  using Result = Signature::Result;
  if (signature.result == Result::generic) {
    return beneath == Beneath::wrapper || (signature.has_size && is_named_like_an_allocator(function))
               ? kFramePassesSize
               : 0;
  }
  if (signature.result < Result::untyped || !signature.has_size) return 0;
  if (is_named_like_an_allocator(function)) return kFrameIsArena;
  return signature.result == Result::untyped && beneath != Beneath::other ? kFramePassesSize : 0;
}

bool is_passed_over_anyway(const Frame& frame) { return (frame.flags & (kFrameIsStandard | kFrameIsImplicit)) != 0; }

// What a frame that has been examined is to its caller.
Beneath as_callee(uint8_t flags, std::string_view function) {
  if (is_allocator_entry(function)) return Beneath::allocator;
  return (flags & kWrapperFlags) != 0 || is_known_wrapper(function) ? Beneath::wrapper : Beneath::other;
}

// One for each frame, innermost first; null without debug information.
std::vector<Die> dies_of_frames(ModuleSymbols& module, uint64_t instruction, size_t frames) {
  DebugInfo* info = module.debug_info();
  std::vector<Die> dies = info == nullptr ? std::vector<Die>{} : info->functions_at(instruction);
  if (dies.size() != frames) dies.assign(frames, Die());
  std::ranges::reverse(dies);
  return dies;
}

class WrapperSearch {
 public:
  WrapperSearch(Profile& profile, ProfileModules& modules)
      : profile_(profile), modules_(modules), evidence_(profile), calls_(profile.addresses.size()) {}

  void run() {
    std::vector<Climb> climbs = first_climbs();
    for (size_t round = 0; round < kMostRounds && !climbs.empty(); ++round) {
      for (const Climb& climb : heaviest_at_each_address(climbs)) examine(climb);
      size_t kept = 0;
      for (Climb& climb : climbs) {
        if (advance(climb)) climbs[kept++] = climb;
      }
      climbs.resize(kept);
    }
    mark_calls_of_known_wrappers();
  }

 private:
  // The way outward along one stack.
  struct Climb {
    NodeId node = 0;
    float share = 0;  // Of the profile's bytes, peak and allocations.
    Beneath beneath = Beneath::allocator;
    ArgumentSet sizes = kFirstArgument;  // Of the function beneath.
    uint8_t misses = 0;                  // The functions since the last wrapper.
  };

  // What has been learned at an address.
  struct Call {
    bool is_standard = false;  // All its frames are the runtime's.
    bool is_known = false;     // Whether the next two are set.
    Beneath as_callee = Beneath::other;
    ArgumentSet sizes = 0;
    float share = 0;  // In this round.
    const Climb* heaviest = nullptr;
  };

  [[nodiscard]] std::span<Frame> frames_at(const Address& address) const {
    return std::span(profile_.frames).subspan(address.first_frame, address.frame_count);
  }

  std::vector<Climb> first_climbs() {
    std::vector<bool> is_runtime_module;
    for (const Module& module : profile_.modules) is_runtime_module.push_back(is_runtime(profile_, module));
    for (AddressId id = 1; id < profile_.addresses.size(); ++id) {
      const Address& address = profile_.addresses[id];
      calls_[id].is_standard =
          is_runtime_module[address.module] ||
          (address.frame_count != 0 && std::ranges::all_of(frames_at(address), is_passed_over_anyway));
    }
    const auto figures_of = [](const Row& row) {
      const Figures& figures = row.figures;
      return std::array{static_cast<float>(figures.total_bytes), static_cast<float>(figures.bytes_at_peak),
                        static_cast<float>(figures.allocations)};
    };
    std::array<std::array<float, 3>, format::kMemoryKinds> totals{};
    const auto totals_of = [&](const Row& row) -> auto& {
      return totals[static_cast<size_t>(format::memory_kind_of(row.kind))];
    };
    for (const Row& row : profile_.rows) {
      std::ranges::transform(totals_of(row), figures_of(row), totals_of(row).begin(), std::plus{});
    }
    const auto share_of = [&](const Row& row) {
      const auto figures = figures_of(row);
      float sum = 0;
      for (size_t index = 0; index < figures.size(); ++index)
        sum += figures[index] / std::max(totals_of(row)[index], 1.F);
      return sum / static_cast<float>(figures.size());
    };
    // Of many small rows, every so often one stands for those before it.
    const float least_share = profile_.rows.size() <= kMostClimbs ? 0 : 1.F / kMostClimbs;
    std::vector<Climb> climbs;
    float share = 0;
    for (const Row& row : profile_.rows) {
      share += share_of(row);
      if (share < least_share) continue;
      Climb climb{.node = row.node, .share = std::exchange(share, 0)};
      if (skip_standard_frames(climb)) climbs.push_back(climb);
    }
    return climbs;
  }

  // Returns whether the climb has come to code that can be examined.
  bool skip_standard_frames(Climb& climb) const {
    for (; calls_[profile_.nodes[climb.node].address].is_standard; climb.node = profile_.nodes[climb.node].parent) {
      // `operator new`, `strdup` and the like are in the runtime's modules, and containers mostly are not.
      const Address& address = profile_.addresses[profile_.nodes[climb.node].address];
      if (profile_.modules[address.module].is_program) climb.beneath = Beneath::other;
    }
    return profile_.addresses[profile_.nodes[climb.node].address].module != 0;
  }

  // Each has the share of all the climbs at its address.
  std::vector<Climb> heaviest_at_each_address(const std::vector<Climb>& climbs) {
    std::vector<Call*> reached;
    for (const Climb& climb : climbs) {
      Call& call = calls_[profile_.nodes[climb.node].address];
      if (call.heaviest == nullptr) reached.push_back(&call);
      if (call.heaviest == nullptr || climb.share > call.heaviest->share) call.heaviest = &climb;
      call.share += climb.share;
    }
    std::ranges::stable_sort(reached, std::greater{}, &Call::share);
    std::vector<Climb> heaviest;
    for (Call* call : reached) {
      if (heaviest.size() < kMostAddressesInRound) heaviest.emplace_back(*call->heaviest).share = call->share;
      call->share = 0;
      call->heaviest = nullptr;
    }
    return heaviest;
  }

  void examine(const Climb& climb) {
    const AddressId id = profile_.nodes[climb.node].address;
    Address& address = profile_.addresses[id];
    const std::span<Frame> frames = frames_at(address);
    if (((frames.empty() ? address.unnamed_flags : frames[0].flags) & kFrameIsExamined) != 0) return;
    calls_[id].is_known = false;
    if (frames.empty()) {
      address.unnamed_flags = kFrameIsExamined | examine_code(climb, {}, "", climb.beneath);
      return;
    }
    const std::vector<Die> dies = dies_of_frames(modules_.of(address.module), address.offset - 1, frames.size());
    Beneath beneath = climb.beneath;
    for (size_t index = 0; index < frames.size(); ++index) {
      Frame& frame = frames[index];
      const std::string_view name = profile_.strings[frame.function];
      frame.flags |= kFrameIsExamined;
      if (is_passed_over_anyway(frame)) {
        beneath = Beneath::other;
        continue;
      }
      const Signature signature = signature_of(dies[index]);
      frame.flags |= index + 1 < frames.size() ? verdict_of_signature(signature, name, beneath)
                                               : examine_code(climb, signature, name, beneath);
      evidence_.add(frame);
      beneath = as_callee(evidence_.of(address, &frame), name);
    }
  }

  // Of the function that is not inlined.
  uint8_t examine_code(const Climb& climb, const Signature& signature, std::string_view name, Beneath beneath) {
    using Result = Signature::Result;
    const AddressId id = profile_.nodes[climb.node].address;
    const Address& address = profile_.addresses[id];
    const uint8_t declared = verdict_of_signature(signature, name, beneath);
    const bool may_be_one = signature.result != Result::other && signature.result != Result::generic;
    const bool is_affordable =
        climb.share >= kNotableShare || reading_.instructions_left > kMostWrapperInstructions / 3 * 2;
    WrapperCodeReader* reader = may_be_one && is_affordable ? reader_of(address.module) : nullptr;
    if (reader == nullptr) return declared;
    // What was called through a pointer may be realloc, or take a context first.
    const ArgumentSet stack_sizes = climb.sizes != 0 && signature.has_size ? UINT8_MAX : climb.sizes;
    const WrapperCode code = reader->at(address.offset - 1, stack_sizes, signature.result == Result::untyped);
    calls_[id].sizes = code.sizes;
    if (code.is_arena) return kFrameIsArena;
    if (code.sizes != 0) return declared | kFramePassesSize;
    return !code.is_read || declared == kFrameIsArena ? declared : 0;
  }

  // Returns whether a function further out may still be a wrapper, or an arena whose helpers these are.
  bool advance(Climb& climb) {
    const AddressId id = profile_.nodes[climb.node].address;
    const Address& address = profile_.addresses[id];
    Call& call = calls_[id];
    if (!std::exchange(call.is_known, true)) {
      const Frame* frame = address.frame_count == 0 ? nullptr : &frames_at(address).back();
      const std::string_view name = frame == nullptr ? "" : profile_.strings[frame->function];
      call.as_callee = as_callee(evidence_.of(address, frame), name);
      if (call.as_callee == Beneath::allocator) call.sizes = size_arguments_of_entry(name);
    }
    climb.beneath = call.as_callee;
    climb.sizes = call.sizes;
    climb.misses = call.as_callee == Beneath::other ? climb.misses + 1 : 0;
    climb.node = profile_.nodes[climb.node].parent;
    return climb.misses <= kDeepestHelper && skip_standard_frames(climb);
  }

  // In a stripped module a wrapper may jump to a helper that has no name. Then only its caller's instruction names it.
  void mark_calls_of_known_wrappers() {
    constexpr size_t kDeepestCaller = 4;
    std::vector<bool> calls_unnamed(profile_.addresses.size());
    for (const Row& row : profile_.rows) {
      Node node = profile_.nodes[row.node];
      for (size_t depth = 0; depth < kDeepestCaller; ++depth, node = profile_.nodes[node.parent]) {
        if (profile_.addresses[node.address].frame_count == 0)
          calls_unnamed[profile_.nodes[node.parent].address] = true;
      }
    }
    for (AddressId id = 1; id < profile_.addresses.size(); ++id) {
      Address& address = profile_.addresses[id];
      if (!calls_unnamed[id] || address.module == 0 || is_runtime(profile_, profile_.modules[address.module])) continue;
      if (std::exchange(address.is_searched_for_wrapper, true)) continue;
      const WrapperCodeReader* reader = reader_of(address.module);
      const auto call =
          reader == nullptr ? std::nullopt : call_before(*modules_.of(address.module).binary(), address.offset);
      if (call) address.calls_wrapper = is_known_wrapper(reader->callees().of(*call).symbol);
    }
  }

  WrapperCodeReader* reader_of(ModuleId id) {
    ModuleSymbols& module = modules_.of(id);
    return module.binary() == nullptr ? nullptr : &readers_.try_emplace(id, module, reading_).first->second;
  }

  Profile& profile_;
  ProfileModules& modules_;
  WrapperEvidence evidence_;
  std::vector<Call> calls_;  // By address.
  WrapperReading reading_{.instructions_left = kMostWrapperInstructions};
  std::map<ModuleId, WrapperCodeReader> readers_;
};

}  // namespace

void find_wrappers(Profile& profile, ProfileModules& modules) { WrapperSearch(profile, modules).run(); }

// A function that jumps away returns its callee's block untouched, so its declaration says enough.
void find_wrappers_at_jump(std::span<Frame> frames, uint64_t jump, ModuleSymbols& module, const Profile& profile) {
  const std::vector<Die> dies = dies_of_frames(module, jump, frames.size());
  for (size_t index = 0; index < frames.size(); ++index) {
    Signature signature = signature_of(dies[index]);
    if (signature.result == Signature::Result::bytes) signature.result = Signature::Result::untyped;
    frames[index].flags |= verdict_of_signature(signature, profile.strings[frames[index].function], Beneath::allocator);
  }
}

}  // namespace heapmon::symbols
