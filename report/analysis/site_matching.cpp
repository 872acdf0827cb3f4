#include "report/analysis/site_matching.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

namespace heapmon {
namespace {

using Body = std::vector<const SiteTraits*>;  // The sites of one function, in line order.
using Pairs = std::vector<std::pair<const SiteTraits*, const SiteTraits*>>;

// Beyond this many pairs of sites in one function, only sites that did not change and their order are used.
constexpr size_t kMostAlignedPairs = size_t{1} << 22;

// Pairs the elements whose key occurs exactly once on each side, in the order of `before`.
template <typename Element, typename KeyOf>
std::vector<std::pair<size_t, size_t>> unique_pairs(const std::vector<Element>& before,
                                                    const std::vector<Element>& after, const KeyOf& key_of) {
  struct Seen {
    size_t before = 0, after = 0, after_index = 0;
  };
  std::map<decltype(key_of(before[0])), Seen> seen;
  for (const Element& element : before) ++seen[key_of(element)].before;
  for (size_t i = 0; i < after.size(); ++i) {
    Seen& entry = seen[key_of(after[i])];
    ++entry.after;
    entry.after_index = i;
  }
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 0; i < before.size(); ++i) {
    const Seen& entry = seen[key_of(before[i])];
    if (entry.before == 1 && entry.after == 1) pairs.emplace_back(i, entry.after_index);
  }
  return pairs;
}

void take_pairs(const std::vector<std::pair<size_t, size_t>>& chosen, Body& before, Body& after, Pairs& pairs) {
  for (const auto& [left, right] : chosen) {
    pairs.emplace_back(std::exchange(before[left], nullptr), std::exchange(after[right], nullptr));
  }
  std::erase(before, nullptr);
  std::erase(after, nullptr);
}

bool have_same_mean_size(const SiteTraits& left, const SiteTraits& right) {
  if (left.allocations == 0 || right.allocations == 0) return false;
  const double left_mean = static_cast<double>(left.total_bytes) / static_cast<double>(left.allocations);
  const double right_mean = static_cast<double>(right.total_bytes) / static_cast<double>(right.allocations);
  return std::abs(left_mean - right_mean) <= left_mean / 200;  // Sampled figures are rounded.
}

// How much speaks for two sites being one. Neighbours that both changed size outweigh one size that recurs by chance.
int likeness(const SiteTraits& left, const SiteTraits& right) {
  int score = 7;
  if (have_same_mean_size(left, right)) score += 8;
  if (left.allocations == right.allocations) score += 2;
  if (left.line - left.function_line == right.line - right.function_line) score += 3;
  if (!left.type.empty() && !right.type.empty()) score += left.type == right.type ? 6 : -6;
  if (left.callee != right.callee) return score - 4;
  return left.callee.empty() ? score : score + 2;
}

// The pairs of greatest likeness in all that keep the order of both sides.
void align(const Body& before, const Body& after, Pairs& pairs) {
  if (before.size() * after.size() > kMostAlignedPairs) {
    for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) pairs.emplace_back(before[i], after[i]);
    return;
  }
  const size_t width = after.size() + 1;
  std::vector<int> best((before.size() + 1) * width);  // For the sites from (i, j) on.
  for (size_t i = before.size(); i-- > 0;) {
    for (size_t j = after.size(); j-- > 0;) {
      const size_t at = i * width + j;
      best[at] = std::max({best[at + width + 1] + likeness(*before[i], *after[j]), best[at + width], best[at + 1]});
    }
  }
  for (size_t i = 0, j = 0; i < before.size() && j < after.size();) {
    const size_t at = i * width + j;
    if (best[at] == best[at + width + 1] + likeness(*before[i], *after[j])) {
      pairs.emplace_back(before[i++], after[j++]);
    } else if (best[at] == best[at + width]) {
      ++i;
    } else {
      ++j;
    }
  }
}

bool is_same_build(const Body& before, const Body& after) {
  return !before[0]->build_id.empty() && before[0]->build_id == after[0]->build_id;
}

void pair_within_function(Body before, Body after, Pairs& pairs) {
  if (is_same_build(before, after)) {
    take_pairs(unique_pairs(before, after, [](const SiteTraits* site) { return site->line; }), before, after, pairs);
    return;
  }
  const auto twins = unique_pairs(before, after, [](const SiteTraits* site) {
    return std::tuple(site->allocations, site->total_bytes, site->type, site->callee);
  });
  // Twins out of order show that lines were reordered, which an alignment cannot follow.
  const bool is_reordered = !std::ranges::is_sorted(twins, {}, &std::pair<size_t, size_t>::second);
  if (is_reordered || before.size() * after.size() > kMostAlignedPairs) take_pairs(twins, before, after, pairs);
  align(before, after, pairs);
}

std::vector<Body> functions_of(std::span<const SiteTraits> sites) {
  std::map<std::array<std::string_view, 3>, Body> by_name;
  for (const SiteTraits& site : sites) by_name[{site.function, site.file, site.module}].push_back(&site);
  std::vector<Body> functions;
  for (auto& [name, members] : by_name) {
    std::ranges::stable_sort(members, {}, &SiteTraits::line);
    functions.push_back(std::move(members));
  }
  return functions;
}

constexpr size_t kWholePath = SIZE_MAX;

// What two functions must share besides their name.
struct Agreement {
  size_t path_parts;  // Counted from the end, since builds are made in different folders.
  bool module;
  bool parameters = true;
};

// From the strictest, so that a loose one sees only what nothing better explains.
constexpr std::array kAgreements{
    Agreement{kWholePath, true},  Agreement{4, true},  Agreement{3, true},  Agreement{2, true},  Agreement{1, true},
    Agreement{kWholePath, false}, Agreement{4, false}, Agreement{3, false}, Agreement{2, false}, Agreement{1, false},
    Agreement{1, false, false},   Agreement{0, true},  Agreement{0, false},
};

std::string_view last_parts(std::string_view path, size_t parts) {
  size_t start = path.size();
  for (; parts > 0; --parts) {
    start = start == 0 ? std::string_view::npos : path.rfind('/', start - 1);
    if (start == std::string_view::npos) return path;
  }
  return path.substr(std::min(start + 1, path.size()));
}

std::string_view without_parameters(std::string_view function) {
  int depth = 0;
  for (size_t at = function.rfind(')') + 1; at-- > 1;) {
    if (function[at] == ')') ++depth;
    if (function[at] == '(' && --depth == 0) return function.substr(0, at);
  }
  return function;
}

Pairs pair_functions(std::vector<Body> before, std::vector<Body> after) {
  Pairs pairs;
  for (const Agreement& agreement : kAgreements) {
    const auto key_of = [&agreement](const Body& function) {
      const SiteTraits& site = *function[0];
      return std::array{agreement.parameters ? site.function : without_parameters(site.function),
                        last_parts(site.file, agreement.path_parts), agreement.module ? site.module : ""};
    };
    for (const auto& [left, right] : unique_pairs(before, after, key_of)) {
      // Within one build nothing is renamed but the module's file.
      const bool is_same_name =
          before[left][0]->function == after[right][0]->function && before[left][0]->file == after[right][0]->file;
      if (is_same_build(before[left], after[right]) && !is_same_name) continue;
      pair_within_function(std::exchange(before[left], {}), std::exchange(after[right], {}), pairs);
    }
    std::erase(before, Body{});
    std::erase(after, Body{});
  }
  return pairs;
}

}  // namespace

std::vector<SitePair> match_sites(std::span<const SiteTraits> before, std::span<const SiteTraits> after) {
  std::vector<SitePair> matches(before.size());
  for (size_t i = 0; i < before.size(); ++i) matches[i].before = i;
  std::vector<bool> is_paired(after.size());
  for (const auto& [left, right] : pair_functions(functions_of(before), functions_of(after))) {
    matches[left - before.data()].after = right - after.data();
    is_paired[right - after.data()] = true;
  }
  for (size_t i = 0; i < after.size(); ++i) {
    if (!is_paired[i]) matches.push_back({std::nullopt, i});
  }
  return matches;
}

}  // namespace heapmon
