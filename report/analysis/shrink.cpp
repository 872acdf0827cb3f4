#include "report/analysis/shrink.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "report/model/merge.h"
#include "report/support/text.h"
#include "report/symbols/find_sites.h"

namespace heapmon {
namespace {

bool lies_at(const Profile& profile, AddressId id, const Site& site) {
  const Address& address = profile.addresses[id];
  const Address& known = profile.addresses[site.address];
  if (id == site.address || known.frame_count == 0) return id == site.address;
  const Frame& wanted = profile.frames_of(known)[site.frame];
  return profile.modules[address.module].name == site.module &&
         std::ranges::any_of(profile.frames_of(address), [&](const Frame& frame) {
           return frame.function == wanted.function && frame.file == wanted.file && frame.line == wanted.line;
         });
}

// Gives the rows new stacks, the most important row first, and counts what they take.
class StackCutter {
 public:
  StackCutter(Profile& profile, const ProfileBounds& bounds)
      : profile_(profile),
        bounds_(bounds),
        sites_(find_sites(profile, site_rules_of(profile.processes[0].settings))),
        cut_mark_(address_of(Mark::folded_cut)),
        overflow_mark_(address_of(Mark::overflow)) {}

  void cut() && {
    std::vector<Row*> rows(profile_.rows.size());
    std::iota(rows.begin(), rows.end(), profile_.rows.data());
    std::ranges::stable_sort(rows, std::greater{}, [](const Row* row) {
      const Figures& figures = row->figures;
      return std::tuple(figures.leaked_bytes, std::max(figures.live_bytes, figures.bytes_at_peak), figures.total_bytes);
    });
    for (Row* row : rows) place(*row);
    for (ThreadGroup& group : profile_.threads) group.creator = add_stack(up_to_site(group.creator));
    profile_.nodes = std::move(nodes_);
  }

 private:
  using Stack = std::vector<AddressId>;  // The outermost frame first.

  AddressId address_of(Mark mark) {
    profile_.addresses.push_back({.mark = mark, .is_resolved = true});
    return static_cast<AddressId>(profile_.addresses.size() - 1);
  }

  [[nodiscard]] Stack whole(NodeId node) const {
    Stack stack;
    for (; node != 0; node = profile_.nodes[node].parent) stack.push_back(profile_.nodes[node].address);
    std::ranges::reverse(stack);
    return stack;
  }

  // The site's caller stays too, since it tells a container's allocator from the user's own function.
  [[nodiscard]] Stack up_to_site(NodeId node) const {
    Stack stack = whole(node);
    const auto site = std::find_if(stack.rbegin(), stack.rend(),
                                   [&](AddressId id) { return lies_at(profile_, id, sites_.of(node)); });
    if (stack.rend() - site <= 2) return stack;
    stack.erase(stack.begin(), (site + 3).base());
    stack[0] = cut_mark_;
    return stack;
  }

  NodeId add_stack(const Stack& stack) {
    NodeId node = 0;
    for (const AddressId address : stack) {
      const auto [known, is_new] = node_ids_.try_emplace({node, address}, static_cast<NodeId>(nodes_.size()));
      if (is_new) nodes_.push_back({node, address});
      node = known->second;
    }
    return node;
  }

  // 0 if it has not been added.
  [[nodiscard]] NodeId find_stack(const Stack& stack) const {
    NodeId node = 0;
    for (const AddressId address : stack) {
      const auto known = node_ids_.find({node, address});
      if (known == node_ids_.end()) return 0;
      node = known->second;
    }
    return node;
  }

  static auto key_of(const Row& row, NodeId node) {
    return std::tuple(node, row.type, row.thread, row.scope, format::size_class(row.first_size), row.kind);
  }

  [[nodiscard]] bool is_under(size_t share) const {
    return row_keys_.size() < bounds_.rows / share && nodes_.size() < bounds_.nodes / share;
  }

  void place(Row& row) {
    const Stack stack = is_under(4) ? whole(row.node) : up_to_site(row.node);
    if (is_under(2) || row_keys_.contains(key_of(row, find_stack(stack)))) {
      row.node = add_stack(stack);
    } else {
      row.node = add_stack({overflow_mark_});
      row.type = row.thread = row.scope = 0;
    }
    row_keys_.insert(key_of(row, row.node));
  }

  Profile& profile_;
  const ProfileBounds& bounds_;
  const Sites sites_;
  const AddressId cut_mark_, overflow_mark_;
  std::vector<Node> nodes_{1};
  std::map<std::pair<NodeId, AddressId>, NodeId> node_ids_;
  std::set<std::tuple<NodeId, StringId, uint32_t, uint32_t, uint8_t, Kind>> row_keys_;
};

// The first ones stay, as in a running process. Returns whether there were more.
template <typename Element>
bool drop_beyond(size_t most, std::vector<Element>& elements, std::vector<Row>& rows, uint32_t Row::*id) {
  if (elements.size() <= most) return false;
  elements.resize(most);
  for (Row& row : rows) row.*id = row.*id < most ? row.*id : 0;
  return true;
}

}  // namespace

Profile shrunk(Profile profile, const ProfileBounds& bounds) {
  uint32_t& gaps = profile.processes[0].gaps;
  if (drop_beyond(bounds.threads, profile.threads, profile.rows, &Row::thread)) gaps |= format::kGapThreadLimit;
  if (drop_beyond(bounds.scopes, profile.scopes, profile.rows, &Row::scope)) gaps |= format::kGapScopeLimit;
  if (profile.rows.size() > bounds.rows || profile.nodes.size() > bounds.nodes) {
    gaps |= format::kGapMergedStacksCut;
    StackCutter(profile, bounds).cut();
  }
  // Pairs of rows could outnumber the rows. The leaked bytes are in the rows either way.
  if (profile.held_leaks.size() > bounds.rows) {
    std::ranges::stable_sort(profile.held_leaks, std::greater{}, &HeldLeak::bytes);
    profile.held_leaks.resize(bounds.rows / 2);
  }
  if (profile.vtables.size() > bounds.rows) {
    std::ranges::stable_sort(profile.vtables, std::greater{}, &VtableFinding::bytes);
    profile.vtables.resize(bounds.rows / 2);
  }
  Merger merger;
  merger.add_used(profile);
  return merger.take();
}

}  // namespace heapmon
