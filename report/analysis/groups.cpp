#include "report/analysis/groups.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "report/analysis/stack_order.h"
#include "report/model/id_index.h"

namespace heapmon {
namespace {

// Gives rows with equal keys the same group. Anonymous and file-backed mappings stay apart.
template <typename KeyOf>
Groups group_by_key(const Profile& profile, MemoryKind memory_kind, size_t expected, const KeyOf& key_of) {
  constexpr size_t kLookAhead = 16;
  Groups groups;
  groups.of_row.reserve(profile.rows.size());
  // Two passes, so that the cache misses of each overlap.
  std::vector<uint64_t> keys;
  keys.reserve(profile.rows.size());
  for (const Row& row : profile.rows) {
    keys.push_back(uint64_t{key_of(row)} << 1 | (row.kind == Kind::file_mapping ? 1 : 0));
    groups.of_row.push_back(format::memory_kind_of(row.kind) == memory_kind ? 0 : kNoGroup);
  }
  IdIndex first_rows(expected);
  for (RowId id = 0; id < keys.size(); ++id) {
    if (id + kLookAhead < keys.size()) first_rows.prefetch(mix_hash(0, keys[id + kLookAhead]));
    if (groups.of_row[id] == kNoGroup) continue;
    const RowId first =
        first_rows.find_or_add(mix_hash(0, keys[id]), id, [&](RowId known) { return keys[known] == keys[id]; });
    groups.of_row[id] = first == id ? groups.count++ : groups.of_row[first];
  }
  return groups;
}

// Threads and scopes are listed even if they allocated nothing, so their groups are known beforehand.
template <typename GroupOf>
Groups group_by_index(const Profile& profile, MemoryKind memory_kind, size_t count, const GroupOf& group_of) {
  Groups groups;
  groups.count = static_cast<uint32_t>(count);
  for (const Row& row : profile.rows) {
    groups.of_row.push_back(format::memory_kind_of(row.kind) == memory_kind ? group_of(row) : kNoGroup);
  }
  return groups;
}

Groups by_function(const Report& report, MemoryKind memory_kind) {
  std::map<std::pair<std::string_view, StringId>, size_t> functions;
  std::vector<size_t> function_of_site;
  for (const Site& site : report.sites.all) {
    function_of_site.push_back(functions.try_emplace({site.function, site.module}, functions.size()).first->second);
  }
  return group_by_key(report.profile, memory_kind, 0,
                      [&](const Row& row) { return function_of_site[report.sites.of_node[row.node]]; });
}

// worker-12 and worker-7 are both worker-*.
std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !pattern.ends_with('*')) pattern += is_digit ? '*' : letter;
  }
  return pattern;
}

// Threads are alike if the same line started the same routine, and their names differ only in numbers.
Groups by_thread(const Report& report, MemoryKind memory_kind) {
  struct Pool {
    std::string name;
    uint32_t first, threads;
  };
  const Profile& profile = report.profile;
  std::vector<Pool> pools{{"(unknown)", 0, 0}};
  std::vector<uint32_t> pool_of_thread{0};
  std::map<std::tuple<std::string, SiteIndex, AddressId>, size_t> known;
  for (uint32_t id = 1; id < profile.threads.size(); ++id) {
    const ThreadGroup& group = profile.threads[id];
    const std::string name(profile.strings[group.name]);
    const auto [entry, is_new] =
        known.try_emplace({without_numbers(name), report.sites.of_node[group.creator], group.start}, pools.size());
    if (is_new) pools.push_back({name, id, 0});
    Pool& pool = pools[entry->second];
    if (pool.name != name) pool.name = without_numbers(name);
    pool.threads += group.threads;
    pool_of_thread.push_back(static_cast<uint32_t>(entry->second));
  }
  Groups groups =
      group_by_index(profile, memory_kind, pools.size(), [&](const Row& row) { return pool_of_thread[row.thread]; });
  groups.describe = [&report, pools = std::move(pools)](uint32_t group, TableRow& row) {
    row.name = pools[group].name;
    row.index = pools[group].first;
    row.threads = pools[group].threads;
    row.node = report.profile.threads[row.index].creator;
    row.site = row.node == 0 ? nullptr : &report.sites.of(row.node);
  };
  return groups;
}

Groups by_scope(const Profile& profile, MemoryKind memory_kind) {
  Groups groups = group_by_index(profile, memory_kind, profile.scopes.size(), [](const Row& row) { return row.scope; });
  groups.describe = [&profile](uint32_t group, TableRow& row) {
    row.name = group == 0 ? "(no scope)" : profile.strings[profile.scopes[group].name];
    row.index = group;
    row.site = nullptr;
  };
  return groups;
}

}  // namespace

Groups groups_of(const Report& report, const View& view) {
  const Profile& profile = report.profile;
  const Sites& sites = report.sites;
  const auto named = [](Groups groups, auto name_of_row) {
    groups.describe = [name_of_row](uint32_t, TableRow& row) { row.name = name_of_row(row); };
    return groups;
  };
  const auto keyed = [&](const auto& key_of) { return group_by_key(profile, view.memory_kind, 0, key_of); };
  const auto function_of = [](const TableRow& row) { return row.site->function; };
  switch (view.by) {
    case GroupBy::stack: {
      const std::vector<uint64_t> hashes = stack_hashes(profile);
      const auto key_of = [&](const Row& row) { return mix_hash(hashes[row.node], sites.of_node[row.node]); };
      return named(group_by_key(profile, view.memory_kind, profile.rows.size(), key_of),
                   [](const TableRow&) { return ""; });
    }
    case GroupBy::function:
      return named(by_function(report, view.memory_kind), function_of);
    case GroupBy::module:
      return named(keyed([&](const Row& row) { return sites.of(row.node).module; }),
                   [&profile](const TableRow& row) { return profile.strings[row.site->module]; });
    case GroupBy::type:
      return named(keyed([&](const Row& row) {
                     return uint64_t{row.type} << 8 | static_cast<uint8_t>(sites.of(row.node).language);
                   }),
                   [&profile](const TableRow& row) { return profile.strings[profile.rows[row.members[0]].type]; });
    case GroupBy::language:
      return named(keyed([&](const Row& row) { return static_cast<uint8_t>(sites.of(row.node).language); }),
                   [](const TableRow& row) { return name_of(row.site->language); });
    case GroupBy::thread:
      return by_thread(report, view.memory_kind);
    case GroupBy::scope:
      return by_scope(profile, view.memory_kind);
    default:
      return named(keyed([&](const Row& row) { return sites.of_node[row.node]; }), function_of);
  }
}

bool precedes_by_name(const Profile& profile, const TableRow& left, const TableRow& right) {
  static const Site nowhere;
  const auto key_of = [&](const TableRow& row) {
    const Site& site = row.site != nullptr ? *row.site : nowhere;
    return std::tuple(std::string_view(row.name), profile.strings[site.file], site.line, profile.strings[site.module],
                      std::string_view(site.id), row.kind, row.index);
  };
  return key_of(left) < key_of(right);
}

}  // namespace heapmon
