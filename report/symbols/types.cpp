#include "report/symbols/types.h"

#include <algorithm>
#include <map>
#include <vector>

namespace heapmon {
namespace {

constexpr size_t kMostListed = 3;
constexpr double kNegligibleShare = 0.05;

}  // namespace

std::string type_of(const Profile& profile, std::span<const RowId> members) {
  if (members.size() == 1) return std::string(profile.strings[profile.rows[members[0]].type]);
  if (std::ranges::all_of(members, [&](RowId member) { return profile.rows[member].type == 0; })) return {};
  std::map<StringId, double> bytes_by_type;
  double total = 0;
  for (const RowId member : members) {
    const Row& row = profile.rows[member];
    const auto bytes = static_cast<double>(row.figures.total_bytes);
    bytes_by_type[row.type] += bytes;
    total += bytes;
  }
  if (bytes_by_type[0] > total / 2) return {};

  std::vector<std::pair<double, std::string_view>> ranked;
  for (const auto& [type, bytes] : bytes_by_type) {
    if (type != 0) ranked.emplace_back(-bytes, profile.strings[type]);
  }
  std::ranges::sort(ranked);
  std::string cell;
  double unlisted = total;
  for (size_t index = 0; index < std::min(ranked.size(), kMostListed); ++index) {
    if (index > 0 && -ranked[index].first <= total * kNegligibleShare) break;
    cell.append(index == 0 ? "" : " + ").append(ranked[index].second);
    unlisted += ranked[index].first;
  }
  return unlisted > total * kNegligibleShare ? cell + " + others" : cell;
}

}  // namespace heapmon
