#include "report/analysis/stack_order.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "report/model/id_index.h"
#include "report/model/stack_text.h"

namespace heapmon {
namespace {

// What an address's frames do to a polynomial hash: hash * factor + term.
struct HashStep {
  uint64_t factor = 1, term = 0;

  void append(uint64_t frame_hash) {
    constexpr uint64_t kBase = 0x9e3779b97f4a7c15;
    factor *= kBase;
    term = term * kBase + frame_hash;
  }
};

HashStep hash_step_of(const Profile& profile, const Address& address) {
  const uint64_t place =
      mix_hash(mix_hash(static_cast<uint64_t>(address.mark) + 1, profile.modules[address.module].name), address.offset);
  HashStep step;
  if (address.frame_count == 0) step.append(mix_hash(place, 0));
  const std::span<const Frame> frames = profile.frames_of(address);
  for (size_t depth = frames.size(); depth > 0; --depth) {
    const Frame& frame = frames[depth - 1];
    const bool has_line = frame.file != 0 && frame.line != 0;
    step.append(mix_hash(has_line ? mix_hash(0, uint64_t{frame.file} << 32 | frame.line) : place, frame.function));
  }
  return step;
}

}  // namespace

std::vector<uint64_t> stack_hashes(const Profile& profile) {
  std::vector<HashStep> steps;
  steps.reserve(profile.addresses.size());
  for (const Address& address : profile.addresses) steps.push_back(hash_step_of(profile, address));
  std::vector<uint64_t> hashes(profile.nodes.size());
  for (size_t id = 1; id < hashes.size(); ++id) {
    const Node& node = profile.nodes[id];
    hashes[id] = hashes[node.parent] * steps[node.address].factor + steps[node.address].term;
  }
  return hashes;
}

StackOrder::StackOrder(const Profile& profile) : profile_(profile) {
  std::vector<std::string> texts;
  for (const Address& address : profile.addresses) {
    first_rank_.push_back(static_cast<uint32_t>(texts.size()));
    for (std::string& text : frame_texts(profile, address)) texts.push_back(std::move(text));
  }
  first_rank_.push_back(static_cast<uint32_t>(texts.size()));
  std::vector<uint32_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](uint32_t left, uint32_t right) { return texts[left] < texts[right]; });
  ranks_.resize(texts.size());
  for (uint32_t i = 1; i < order.size(); ++i) {
    ranks_[order[i]] = texts[order[i]] == texts[order[i - 1]] ? ranks_[order[i - 1]] : i;
  }
}

void StackOrder::sort(std::span<uint32_t> items, std::span<const NodeId> node_of) {
  struct Spelling {
    size_t first;
    uint32_t length, item;
  };
  std::vector<Spelling> spellings;
  spellings.reserve(items.size());
  spelled_.clear();
  for (const uint32_t item : items) {
    const size_t first = spelled_.size();
    for (NodeId node = node_of[item]; node != 0; node = profile_.nodes[node].parent) {
      const AddressId address = profile_.nodes[node].address;
      for (uint32_t at = first_rank_[address]; at < first_rank_[address + 1]; ++at) spelled_.push_back(ranks_[at]);
    }
    std::reverse(spelled_.data() + first, spelled_.data() + spelled_.size());
    spellings.push_back({first, static_cast<uint32_t>(spelled_.size() - first), item});
  }
  std::ranges::stable_sort(spellings, [&](const Spelling& left, const Spelling& right) {
    const uint32_t* one = spelled_.data() + left.first;
    const uint32_t* other = spelled_.data() + right.first;
    return std::lexicographical_compare(one, one + left.length, other, other + right.length);
  });
  std::ranges::transform(spellings, items.begin(), &Spelling::item);
}

}  // namespace heapmon
