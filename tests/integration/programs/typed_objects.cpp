// Allocations as C++ programs write them. `type:` gives the truth for a line, and `untyped` marks one where any
// answer would be a guess. Most lines allocate between 20 and 200 kB in all.
#include <array>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tests/program.h"

constexpr int kCount = 1000;
#define REPEAT for (int i = 0, count = opaque(kCount); i < count; i++)

struct Order {
  long id = 0;
  double price = 0, amount = 0;
};
struct Refund {  // Laid out like Order.
  long id = 0;
  double price = 0, amount = 0;
};
struct Plain {
  int values[12];
};
struct Person {
  std::string name, town;
};
struct Wrapped {
  Order order;
  explicit Wrapped(long id) { order.id = id; }
};

namespace shop {
class Session {
 public:
  OPAQUE explicit Session(int id) : id_(id) { KEEP(id_); }

 private:
  long id_;
  char token_[40] = {};
};
template <typename T>
struct Box {
  T content{};
  long stamp = 1;
};
}  // namespace shop

namespace {
struct Local {
  long fields[5] = {1};
};
struct OtherLocal {
  long fields[5] = {1};
};
}  // namespace

struct Shape {
  virtual ~Shape() = default;
  [[nodiscard]] virtual int sides() const { return 0; }
  long colour[3] = {};
};
struct Square : Shape {  // As large as its base.
  [[nodiscard]] int sides() const override { return 4; }
};
struct Polygon : Shape {  // Twice as large.
  OPAQUE explicit Polygon(int count) { corners[0] = count; }
  [[nodiscard]] int sides() const override { return static_cast<int>(corners[0]); }
  long corners[4] = {};
};
struct Scene {  // Begins with Square's vtable.
  Square first;
  long more[4] = {};
};
struct Header {
  long kind[2];
};
struct Packet : Header {
  long body[2];
};
struct Holder {
  Plain* plain = nullptr;
  std::unique_ptr<Order> order;
};

// As hash tables do, it asks its allocator for aligned room in place of its elements.
template <typename T>
struct Table {
  struct alignas(8) Room {};
  struct Cell {
    alignas(T) unsigned char bytes[sizeof(T)];
  };
  void* rooms(size_t count) { return std::allocator<Room>().allocate(count); }  // untyped
  void* cells(size_t count) { return std::allocator<Cell>().allocate(count); }  // untyped
  void* bytes(size_t count) { return std::allocator<char>().allocate(count); }  // untyped
  void* elements(size_t count) { return std::allocator<T>().allocate(count); }  // type: Plain
};

void* volatile sink;
Plain* all_plain[kCount];

OPAQUE int opaque(int value) {
  KEEP(value);
  return value;
}
OPAQUE void use(void* block) { sink = block; }

OPAQUE void sequences() {
  std::vector<Order> orders;
  REPEAT orders.emplace_back();  // type: Order
  std::vector<Refund> refunds;
  REPEAT refunds.emplace_back();       // type: Refund
  refunds.resize(opaque(3 * kCount));  // type: Refund
  orders.resize(opaque(3 * kCount));   // type: Order
  std::vector<Local> locals;
  REPEAT locals.emplace_back();  // type: Local
  std::vector<OtherLocal> others;
  REPEAT others.emplace_back();                    // type: OtherLocal
  std::vector<unsigned long> numbers(8 * kCount);  // type: unsigned long
  std::vector<const char*> words(8 * kCount);      // type: const char*
  std::vector<std::string> names(kCount);          // type: std::string
  std::vector<std::vector<int>> rows(kCount);      // type: std::vector<int>
  std::vector<bool> marks(500 * kCount);           // type: vector<bool>
  std::list<Order> waiting(kCount);                // type: list<Order> node
  std::forward_list<double> rates(4 * kCount);     // type: forward_list<double> node
  std::deque<Order> recent(2 * kCount);            // type: Order | Order*
  for (void* each : std::initializer_list<void*>{&orders, &refunds, &locals, &others, &numbers, &words, &names, &rows,
                                                 &marks, &waiting, &rates, &recent}) {
    use(each);
  }
}

OPAQUE void strings() {
  std::string text;
  REPEAT text += "a few more words at the end";  // type: std::string
  REPEAT {
    std::string line(opaque(60), 'x');  // type: std::string
    use(line.data());
  }
  use(text.data());
}

OPAQUE void associations() {
  std::map<int, Order> by_id;
  REPEAT by_id[i].id = i;  // type: map<int, Order> node
  std::multimap<std::string, long> by_name;
  REPEAT by_name.emplace("short", i);  // type: multimap<std::string, long> node
  std::map<int, Refund> refunds;
  REPEAT refunds[i].id = i;  // type: map<int, Refund> node
  std::set<long> seen;
  REPEAT seen.insert(i);  // type: set<long> node
  std::unordered_map<int, Order> hashed;
  hashed.reserve(4 * kCount);              // type: unordered_map<int, Order> buckets
  REPEAT hashed[i].id = i;                 // type: unordered_map<int, Order> node
  std::unordered_set<std::string> words;   // Its nodes are as large as a Plain.
  words.reserve(kCount);                   // type: unordered_set<std::string> buckets
  REPEAT words.insert(std::to_string(i));  // type: unordered_set<std::string> node
}

OPAQUE void smart_pointers(Holder& holder) {
  REPEAT use(std::make_shared<shop::Session>(i).get());       // type: shop::Session
  REPEAT use(std::make_shared<Local>().get());                // type: Local
  REPEAT use(std::make_shared<OtherLocal>().get());           // type: OtherLocal
  REPEAT use(std::make_unique<Refund>().get());               // type: Refund
  REPEAT use(std::make_unique<Order>().get());                // type: Order
  REPEAT use(std::make_shared<std::array<int, 20>>().get());  // type: std::array<int, 20>
  use(std::make_unique<double[]>(6 * kCount).get());          // type: double
  REPEAT {
    const std::unique_ptr<Refund> refund(new Refund);  // type: Refund
    use(refund.get());
  }
  REPEAT {
    const std::shared_ptr<Order> shared(new Order);  // type: Order | shared_ptr<Order> control block
    use(shared.get());
  }
  REPEAT {
    holder.order = std::unique_ptr<Order>(new Order);  // type: Order
    use(&holder);
  }
}

OPAQUE void constructed() {
  REPEAT use(new shop::Session(i));    // type: shop::Session
  REPEAT use(new Order);               // type: Order
  REPEAT use(new Wrapped(i));          // type: Wrapped
  REPEAT use(new Person);              // type: Person
  REPEAT use(new shop::Box<Order>);    // type: shop::Box<Order>
  REPEAT use(new Local);               // type: Local
  REPEAT use(new OtherLocal);          // type: OtherLocal
  REPEAT use(new std::string);         // type: std::string
  REPEAT use(new std::vector<Order>);  // type: std::vector<Order>
  REPEAT use(new Scene);               // type: Scene
  for (int i = 0; i < kCount / 10; i++) {
    auto* file = new std::ostringstream;  // type: std::ostringstream
    use(file);
  }
}

OPAQUE void received(Holder& holder) {
  REPEAT {
    auto* plain = new Plain;  // type: Plain
    use(plain);
    auto* refund = new (std::nothrow) Refund{i, 1, 2};  // type: Refund
    use(refund);
    holder.plain = new Plain();  // type: Plain
    use(&holder);
  }
  REPEAT all_plain[i] = new Plain;  // type: Plain
  use(all_plain);
}

OPAQUE void arrays() {
  auto* counts = new int[opaque(12 * kCount)];  // type: int
  use(counts);
  auto* orders = new Order[opaque(2 * kCount)];  // type: Order
  use(orders);
  auto* people = new Person[opaque(kCount)];  // type: Person
  use(people);
  use(new Person[opaque(kCount)]);              // type: Person
  auto* bytes = new char[opaque(50 * kCount)];  // type: char
  use(bytes);
}

OPAQUE Shape* make_square() {
  return new Square;  // type: Square
}

OPAQUE void through_a_base() {
  REPEAT {
    Shape* square = new Square;  // type: Square
    use(square);
    Shape* polygon = new Polygon(i);  // type: Polygon
    use(polygon);
    use(make_square());
    Header* packet = new Packet;  // type: Packet
    use(packet);
  }
}

OPAQUE void without_an_answer() {
  use(::operator new(opaque(48 * kCount)));  // untyped
  void* arena = malloc(48 * kCount);         // untyped
  use(new (arena) Order);
  Table<Plain> table;
  for (void* each : {table.rooms(kCount), table.cells(kCount), table.bytes(kCount), table.elements(kCount)}) use(each);
  use(std::make_unique<std::aligned_storage_t<24, 8>[]>(opaque(kCount)).get());  // untyped
}

int main() {
  Holder holder;
  sequences();
  strings();
  associations();
  smart_pointers(holder);
  constructed();
  received(holder);
  arrays();
  through_a_base();
  without_an_answer();
}
