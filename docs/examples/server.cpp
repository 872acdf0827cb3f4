// A make-believe server, to watch with heapmon: a cache that fills, a periodic job, and sessions that it never closes.
// usage: server [SECONDS]
#include <pthread.h>

#include <chrono>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

struct Thumbnail {
  char pixels[16 << 10];
};
struct Session {
  long user;
  char cart[2040];
};
struct Sale {
  long item, cents;
  char shop[48];
};
struct Posting {
  long word, items[31];
};

class Cache {
 public:
  const Thumbnail& thumbnail(long item) {
    auto& slot = thumbnails_[item % 1500];
    if (!slot) slot = std::make_unique<Thumbnail>();
    return *slot;
  }

 private:
  std::map<long, std::unique_ptr<Thumbnail>> thumbnails_;
};

class Server {
 public:
  void load_index() {
    for (long word = 0; word < 40'000; ++word) index_.push_back({word, {}});
  }

  void handle(long request) {
    const std::vector<std::string> headers = parse_headers(request);
    if (request % 2 == 0) log_in(request);
    sent_ += request % 3 == 0 ? search_page(request).size() : item_page(request).size() + headers.size();
  }

 private:
  static std::vector<std::string> parse_headers(long request) {
    std::vector<std::string> headers;
    for (int i = 0; i < 12; ++i) headers.push_back("x-request-header: " + std::to_string(request + i));
    return headers;
  }

  void log_in(long user) { sessions_[user] = std::make_shared<Session>(); }
  std::string render(long item) { return {cache_.thumbnail(item).pixels, 2000}; }
  std::string item_page(long item) { return render(item); }
  std::string search_page(long word) { return render(index_[word % index_.size()].word); }

  Cache cache_;
  std::deque<Posting> index_;
  std::map<long, std::shared_ptr<Session>> sessions_;
  size_t sent_ = 0;
};

std::vector<Sale> collect_sales() {
  std::vector<Sale> sales;
  for (long item = 0; item < 200'000; ++item) {
    sales.push_back({item, item % 997, "web"});
    if (item % 2000 == 0) std::this_thread::sleep_for(10ms);
  }
  return sales;
}

void write_reports(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "reports");
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(3s);
    const std::vector<Sale> sales = collect_sales();
    std::this_thread::sleep_for(500ms);
  }
}

int main(int argc, char** argv) {
  const auto end = std::chrono::steady_clock::now() + (argc > 1 ? std::strtol(argv[1], nullptr, 10) * 1s : 1h);
  Server server;
  server.load_index();
  const std::jthread reports(write_reports);
  for (long request = 0; std::chrono::steady_clock::now() < end; ++request) {
    server.handle(request);
    std::this_thread::sleep_for(1ms);
  }
}
