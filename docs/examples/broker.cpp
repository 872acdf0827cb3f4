// A message broker with a healthy cache, a list that grows for ever, and a real leak. It runs for three seconds.
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

struct Request {
  int id;
  std::string body;
};

auto& cache = *new std::vector<std::string>;
auto& seen = *new std::unordered_map<int, std::string>;

[[gnu::noinline]] void fill_cache() { cache.assign(10'000, std::string(10'000, 'c')); }

[[gnu::noinline]] Request* parse(int id) { return new Request{id, std::string(200, 'b')}; }

[[gnu::noinline]] bool serve(int id) {
  const Request* request = parse(id);
  if (id % 50 == 0) return false;  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
  seen[id] = request->body;
  delete request;
  return true;
}

int main() {
  fill_cache();
  int served = 0;
  for (int id = 1; id <= 600; ++id) {
    served += serve(id) ? 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  std::printf("served %d requests\n", served);
}
