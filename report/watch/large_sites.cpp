#include "report/watch/large_sites.h"

#include <algorithm>
#include <vector>

#include "report/model/unprofiled.h"
#include "report/store/kept_names.h"
#include "report/store/read.h"
#include "report/symbols/known_names.h"
#include "report/symbols/symbolize.h"

namespace heapmon {
namespace {

constexpr size_t kMostAddresses = 4096;
constexpr double kLeastShare = 0.001;
constexpr double kAlwaysLargeBytes = 1 << 20;

// The addresses through which much is live, was live at the peak or was allocated, the largest first. A site may be
// spread over any number of small stacks, so it is the addresses that are weighed.
std::vector<AddressId> large_addresses(const Profile& profile) {
  std::vector<double> weights(profile.addresses.size());
  for (const auto figure : {&Figures::live_bytes, &Figures::bytes_at_peak, &Figures::total_bytes}) {
    std::vector<double> by_node(profile.nodes.size());
    for (const Row& row : profile.rows) by_node[row.node] += static_cast<double>(row.figures.*figure);
    std::vector<double> by_address(profile.addresses.size());
    for (NodeId id = profile.nodes.size() - 1; id > 0; --id) {
      by_node[profile.nodes[id].parent] += by_node[id];
      by_address[profile.nodes[id].address] += by_node[id];
    }
    const double least = std::max(1.0, by_node[0] * kLeastShare);
    const double unit = figure == &Figures::total_bytes ? least : std::min(least, kAlwaysLargeBytes);
    for (AddressId id = 1; id < weights.size(); ++id) weights[id] = std::max(weights[id], by_address[id] / unit);
  }
  std::vector<AddressId> large;
  for (AddressId id = 1; id < weights.size(); ++id) {
    if (weights[id] >= 1 && profile.addresses[id].module != 0) large.push_back(id);
  }
  std::ranges::stable_sort(large, std::greater{}, [&](AddressId id) { return weights[id]; });
  large.resize(std::min(large.size(), kMostAddresses));
  return large;
}

}  // namespace

void keep_names_of_large_sites(int profile_file, const std::string& path, SymbolOptions options) {
  Profile profile = read_profile(profile_file, path);
  if (profile.is_compact || !is_worth_keeping(profile.processes[0])) return;
  std::vector<AddressId> large = large_addresses(profile);
  copy_names(kept_names_of(profile), profile);
  if (std::ranges::all_of(large, [&](AddressId id) { return profile.addresses[id].is_resolved; })) return;

  std::vector<bool> is_large(profile.addresses.size());
  for (const AddressId id : large) is_large[id] = true;
  for (AddressId id = 1; id < is_large.size(); ++id) profile.addresses[id].is_resolved |= !is_large[id];
  options.with_types = false;
  symbolize(profile, options);
  while (!large.empty() && !keep_names(profile_file, path, names_alone(profile, large))) large.resize(large.size() / 2);
}

}  // namespace heapmon
