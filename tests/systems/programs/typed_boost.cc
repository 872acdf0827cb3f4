// Boost's containers, as programs use them. `type:` gives the truth for a line. Order and Refund are laid out alike, so
// that a compiler can share their code.
#include <boost/circular_buffer.hpp>
#include <boost/container/deque.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <boost/container/list.hpp>
#include <boost/container/map.hpp>
#include <boost/container/set.hpp>
#include <boost/container/slist.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/stable_vector.hpp>
#include <boost/container/string.hpp>
#include <boost/container/vector.hpp>
#include <boost/dynamic_bitset.hpp>
#include <boost/make_shared.hpp>
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ordered_index.hpp>
#include <boost/multi_index_container.hpp>
#include <boost/unordered_map.hpp>
#include <boost/unordered_set.hpp>

#include "typed.h"

namespace bc = boost::container;
namespace mi = boost::multi_index;
using Id = mi::member<Order, long, &Order::id>;
using Book = mi::multi_index_container<Order, mi::indexed_by<mi::ordered_unique<Id>, mi::hashed_unique<Id>>>;

// clang-format off
int main() {
  FILL(each.emplace_back(), bc::vector<Order>)  // type: Order
  FILL(each.emplace_back(), bc::vector<Refund>)  // type: Refund
  FILL(each.emplace_back(), bc::small_vector<Order, 4>)  // type: Order
  FILL(each.emplace_back(), bc::deque<Refund>)  // type: Refund | Refund*
  FILL(each.emplace_back(), bc::stable_vector<Order>)  // type: boost::container::stable_vector<Order> node | boost::container::stable_vector index
  FILL(each.emplace_back(), bc::list<Order>)  // type: boost::container::list<Order> node
  FILL(each.emplace_front(), bc::slist<Refund>)  // type: boost::container::slist<Refund> node
  FILL(each[i].id = i, bc::map<long, Order>)  // type: boost::container::map<long, Order> node
  FILL(each[i].id = i, bc::map<long, Refund>)  // type: boost::container::map<long, Refund> node
  FILL(each.insert(i), bc::multiset<long>)  // type: boost::container::multiset<long> node
  FILL(each[i].id = i, bc::flat_map<long, Order>)  // type: boost::container::flat_map<long, Order> array
  FILL(each.insert(i), bc::flat_set<long>)  // type: long
  FILL(each += "a few more words", bc::string)  // type: boost::container::string
  FILL(each[i].id = i, boost::unordered_map<long, Order>)  // type: boost::unordered_map<long, Order> node | boost::unordered_map<long, Order> buckets
  FILL(each[i].id = i, boost::unordered_map<long, Refund>)  // type: boost::unordered_map<long, Refund> node | boost::unordered_map<long, Refund> buckets
  FILL(each.insert(i), boost::unordered_set<int>)  // type: boost::unordered_set<int> node | boost::unordered_set<int> buckets
  FILL(each.insert({i}), Book)  // type: boost::multi_index_container<Order> node | boost::multi_index_container<Order> buckets
  FILL(each.append(~0UL), boost::dynamic_bitset<>)  // type: unsigned long
  use(boost::circular_buffer<Order>(opaque(2000)).array_one().first);  // type: Order
  REPEAT use(boost::make_shared<Order>().get());  // type: Order
  REPEAT use(boost::shared_ptr<Refund>(new Refund).get());  // type: Refund | boost::shared_ptr<Refund> control block
}
// clang-format on
