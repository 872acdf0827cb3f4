// Everyday use of the C and C++ runtimes, with nothing leaked. With an argument, it also loses a tree and a string.
#include <dlfcn.h>
#include <pwd.h>

#include <clocale>
#include <cstring>
#include <ctime>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/program.h"

namespace garden {

struct Tree {
  Tree* left = nullptr;
  Tree* right = nullptr;
};

OPAQUE Tree* make_leaf() { return new Tree; }
OPAQUE Tree* make_root(int /*unused*/) { return new Tree; }

}  // namespace garden

MARKER void lose_tree() {
  garden::Tree* root = garden::make_root(0);
  root->left = garden::make_leaf();
  root->right = garden::make_leaf();
  KEEP(root);
}

MARKER void lose_copy(const char* text) { KEEP(strdup(text)); }  // NOLINT(clang-analyzer-unix.Malloc)

MARKER void print_greeting() { CHECK(printf("%s %d\n", "hello", 1) > 0); }

MARKER void use_libc() {
  const time_t now = time(nullptr);
  CHECK(setlocale(LC_ALL, "C.UTF-8") != nullptr && localtime(&now) != nullptr && getpwuid(0) != nullptr);
  CHECK(dlopen("libz.so.1", RTLD_NOW) != nullptr && dlopen("no such library", RTLD_NOW) == nullptr);
}

int main(int argc, char** /*argv*/) {
  static auto* const immortal = new std::map<int, std::string>;
  print_greeting();
  use_libc();
  std::ios::sync_with_stdio(false);
  std::thread([] {
    thread_local std::string text(100, 'x');
    try {
      throw std::runtime_error(text);
    } catch (const std::exception& error) {
      (*immortal)[1] = error.what();
    }
  }).join();
  std::cout << immortal->size() << '\n';
  if (argc == 1) return 0;
  lose_tree();
  lose_copy("seven b");
}
