// A small shop with three habits that heapmon points out. scripts/try profiles it.
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Order {
  long id, customer, cents;
  char note[40];
};
struct Session {
  long customer;
  char cart[480];
};

[[gnu::noinline]] std::vector<Order> load_orders(long count) {
  std::vector<Order> orders;
  for (long id = 0; id < count; ++id) orders.push_back({id, id % 20'000, id % 9'973, "gift wrap"});
  return orders;
}

[[gnu::noinline]] void open_sessions(std::vector<std::shared_ptr<Session>>& sessions) {
  for (auto& session : sessions) session = std::make_shared<Session>();
}

[[gnu::noinline]] size_t print_receipt(const Order& order) {
  const std::string receipt = "Thank you for order " + std::to_string(order.id);
  return receipt.size();
}

int main() {
  std::vector<std::shared_ptr<Session>> sessions(20'000);
  open_sessions(sessions);
  std::map<long, long> spent;
  size_t printed = 0;
  for (const Order& order : load_orders(300'000)) {
    spent[order.customer] += order.cents;
    if (order.id % 3 == 0) printed += print_receipt(order);
  }
  std::printf("%zu customers, %zu characters of receipts\n", spent.size(), printed);
}
