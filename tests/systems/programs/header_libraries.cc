// A shop on abseil, Boost and Eigen. Every site should be a line of this file that has a `site` mark.
#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>
#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <Eigen/Dense>
#include <Eigen/Sparse>
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/make_shared.hpp>
#include <boost/unordered_map.hpp>

struct Order {
  long id = 0, customer = 0, cents = 0;
};

struct Shop {
  absl::flat_hash_map<long, Order> orders;
  absl::flat_hash_set<long> customers;
  absl::node_hash_map<long, Order> refunds;
  absl::btree_map<long, long> by_price;
  absl::InlinedVector<long, 4> recent;
  absl::Cord journal;
  boost::unordered_map<long, Order> archive;
  boost::container::flat_map<long, long> stock;
  boost::circular_buffer<Order> window;
  std::vector<boost::shared_ptr<Order>> open{20'000};
  Eigen::MatrixXd weights;
  Eigen::SparseMatrix<double> purchases{2000, 2000};
};

void load_orders(Shop& shop) {
  for (long id = 0; id < 50'000; ++id) {
    shop.orders[id] = {id, id % 7000, id * 3};  // site
    shop.customers.insert(id * 31);             // site
    shop.refunds.emplace(id, Order{});          // site
    shop.by_price[id * 7919 % 100'003] = id;    // site
    shop.recent.push_back(id);                  // site
  }
}

void write_journal(Shop& shop) {
  for (long id = 0; id < 20'000; ++id) {
    const std::string line = absl::StrCat("order,", id, ",was placed by a customer,", id * 3);  // site
    const std::vector<std::string> fields = absl::StrSplit(line, ',');                          // site
    shop.journal.Append(fields[2]);                                                             // site
  }
}

void archive_orders(Shop& shop) {
  shop.window.set_capacity(40'000);                                   // site
  for (auto& order : shop.open) order = boost::make_shared<Order>();  // site
  for (long id = 0; id < 30'000; ++id) {
    shop.archive[id] = Order{};  // site
    shop.stock[id] = id;         // site
  }
}

double train(Shop& shop) {
  shop.weights = Eigen::MatrixXd::Random(300, 300);                                        // site
  const Eigen::MatrixXd gram = shop.weights.transpose() * shop.weights;                    // site
  for (int at = 0; at < 20'000; ++at) shop.purchases.insert(at / 10, at * 7 % 2000) = at;  // site
  return gram.sum();
}

int main() {
  Shop shop;  // site
  load_orders(shop);
  write_journal(shop);
  archive_orders(shop);
  return train(shop) > 0 ? 0 : 1;
}
