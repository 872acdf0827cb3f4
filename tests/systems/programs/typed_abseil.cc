// Abseil's containers, as programs use them. `type:` gives the truth for a line. Order and Refund are laid out alike, so
// that a compiler can share their code.
// flags: -DNDEBUG -labsl_raw_hash_set -labsl_hash -labsl_city -labsl_low_level_hash -labsl_throw_delegate
#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/fixed_array.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>
#include <absl/container/node_hash_set.h>

#include <string>
#include <vector>

#include "typed.h"

// clang-format off
int main() {
  FILL(each[i].id = i, absl::flat_hash_map<long, Order>)  // type: absl::flat_hash_map<long, Order> table
  FILL(each[i].id = i, absl::flat_hash_map<long, Refund>)  // type: absl::flat_hash_map<long, Refund> table
  FILL(each.insert(std::to_string(i)), absl::flat_hash_set<std::string>)  // type: absl::flat_hash_set<std::string> table
  FILL(each[i].id = i, absl::node_hash_map<int, Order>)  // type: absl::node_hash_map<int, Order> table | absl::node_hash_map<int, Order> node
  FILL(each.insert(i), absl::node_hash_set<long>)  // type: absl::node_hash_set<long> table | absl::node_hash_set<long> node
  FILL(each[i].id = i, absl::btree_map<long, Order>)  // type: absl::btree_map<long, Order> node
  FILL(each.insert({i, {}}), absl::btree_multimap<long, Refund>)  // type: absl::btree_multimap<long, Refund> node
  FILL(each.insert(i), absl::btree_set<long>)  // type: absl::btree_set<long> node
  FILL(each.emplace_back(), absl::InlinedVector<Order, 4>)  // type: Order
  FILL(each.emplace_back(), absl::InlinedVector<Refund, 4>)  // type: Refund
  FILL(each.emplace(i, 8), absl::flat_hash_map<int, std::vector<int>>)  // type: absl::flat_hash_map<int, std::vector<int>> table | int
  use(absl::FixedArray<Order>(opaque(2000)).data());  // type: Order
}
// clang-format on
