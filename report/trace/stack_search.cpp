#include "report/trace/stack_search.h"

#include <algorithm>

#include "core/host/libc_waits.h"
#include "report/trace/blocked_stack.h"

namespace heapmon::trace {
namespace {

constexpr size_t kMostFrames = 4096;

bool is_in_c_library(const RawFrame& frame) { return frame.image != nullptr && is_part_of_c_library(*frame.image); }

}  // namespace

// Outermost first. The last frame is the wait's.
struct StackSearch::Chain {
  std::vector<RawFrame> frames;
  std::vector<bool> is_named;  // Whether the frame's caller calls that very function.
};

StackSearch::StackSearch(const ProcessView& process, Images& images)
    : process_(process), images_(images), calls_(process, images) {
  const auto add = [&](std::string_view name) {
    for (const uint64_t start : calls_.functions_named(name)) {
      if (const Image* image = images_.at(start); image != nullptr && is_part_of_c_library(*image))
        waits_.insert(start);
    }
  };
  for_each_plain_wait(add);
  for_each_other_wait(add);
}

std::optional<StackSearch::Chain> StackSearch::chain_from(uint64_t slot, uint64_t return_address) {
  const Image* image = images_.at(return_address);
  if (image == nullptr || is_part_of_c_library(*image)) return std::nullopt;
  const std::set<uint64_t>& called = calls_.targets_of_call(return_address).functions;
  const auto wait = std::ranges::find_if(called, [&](uint64_t start) { return waits_.contains(start); });
  if (wait == called.end()) return std::nullopt;

  const format::SampledRegisters registers = registers_at_call(process_, images_, slot, return_address);
  const RawStack stack = unwind_blocked(process_, images_, registers, kMostFrames);
  // A signal handler that has returned leaves a chain that is right in every link.
  if (!stack.is_whole || std::ranges::any_of(stack.frames, &RawFrame::is_interrupted_by_signal)) return std::nullopt;

  Chain chain{{stack.frames.rbegin(), stack.frames.rend()}, {true}};
  chain.frames.push_back({*wait, images_.at(*wait), false, slot});
  for (size_t i = 1; i < chain.frames.size(); ++i) {
    const CallGraph::Targets& targets = calls_.targets_of_call(chain.frames[i - 1].address + 1);
    chain.is_named.push_back(targets.functions.contains(calls_.function_around(chain.frames[i].address)));
    if (!chain.is_named.back() && !targets.may_be_others) return std::nullopt;
  }
  return chain;
}

bool StackSearch::is_likelier(const Chain& one, const Chain& other) {
  const auto place = [](const RawFrame& frame) { return std::pair(frame.address, frame.stack_pointer); };
  const auto [ours, theirs] = std::ranges::mismatch(one.frames, other.frames, {}, place, place);
  if (ours == one.frames.end() || theirs == other.frames.end()) return true;
  const bool is_ours_last = ours + 1 == one.frames.end();
  const bool is_theirs_last = theirs + 1 == other.frames.end();
  // Beneath a wait lie only callbacks, which may have returned. A function that might have jumped to a wait has not
  // done so if it still has a frame.
  if (is_ours_last != is_theirs_last) return is_ours_last == is_in_c_library(is_ours_last ? *theirs : *ours);
  const auto index = static_cast<size_t>(ours - one.frames.begin());
  return one.is_named[index] && !other.is_named[index];
}

RawStack StackSearch::find(uint64_t lowest, size_t max_frames) {
  std::vector<Chain> chains;
  for (uint64_t slot = lowest; const auto word = process_.read<uint64_t>(slot); slot += sizeof *word) {
    if (std::optional<Chain> chain = chain_from(slot, without_signature(*word))) chains.push_back(*std::move(chain));
  }
  for (const Chain& chain : chains) {
    if (!std::ranges::all_of(chains, [&](const Chain& other) { return is_likelier(chain, other); })) continue;
    const auto count = static_cast<ptrdiff_t>(std::min(chain.frames.size(), max_frames));
    return {{chain.frames.rbegin(), chain.frames.rbegin() + count}, chain.frames.size() <= max_frames};
  }
  return {};
}

}  // namespace heapmon::trace
