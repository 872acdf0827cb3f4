#include "report/symbols/names.h"

#include <random>

#include "report/symbols/globs.h"
#include "report/symbols/library_paths.h"
#include "report/symbols/standard_library.h"
#include "report/symbols/wrappers.h"
#include "tests/unit/catch.h"

namespace heapmon::symbols {
namespace {

TEST_CASE("symbols are spelled as people write them", "[symbols]") {
  const auto [symbol, text] = GENERATE(table<const char*, const char*>({
      {"parse.constprop.0.cold", "parse"},
      {"fopen@@GLIBC_2.2.5", "fopen"},
      {"_Z11load_ordersRKi.isra.0", "load_orders"},
      {"_ZN12_GLOBAL__N_16hiddenEv", "hidden"},
      {"_Z9make_textB5cxx11Rm", "make_text"},
      {"_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_mutateEmmPKcm", "std::string::_M_mutate"},
      {"_ZNSt3__16vectorIPKcNS_9allocatorIS2_EEE6resizeEm", "std::vector<const char*>::resize"},
      {"_ZNSt3mapIi5OrderSt4lessIiESaISt4pairIKiS0_EEEixERS4_", "std::map<int, Order>::operator[]"},
      {"_ZNKSt8functionIFviEEclEi", "std::function<void(int)>::operator()"},
      {"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<< <std::char_traits<char>>"},
      {"_ZN5alloc3vec16Vec$LT$T$C$A$GT$4push17h0123456789abcdefE.llvm.42", "alloc::vec::Vec<T,A>::push"},
      {"_RNvCs1234_4shop4load", "shop::load"},
      {"_Znot_mangled", "_Znot_mangled"},
  }));
  CHECK(demangle(symbol).text == text);
}

TEST_CASE("the compilers' spellings of a type come out alike", "[symbols]") {
  for (const char* spelling :
       {"std::vector<long unsigned int const*, std::allocator<long unsigned int const*> >",
        "std::__1::vector<const unsigned long *, std::__1::allocator<const unsigned long *> >"}) {
    CHECK(tidy_cpp_name(spelling) == "std::vector<const unsigned long*>");
  }
  CHECK(tidy_cpp_name("std::set<int, std::greater<int>, std::allocator<int> >") == "std::set<int, std::greater<int>>");
  CHECK(tidy_cpp_name("Mine<int, std::less<int> >") == "Mine<int, std::less<int>>");
  CHECK(tidy_cpp_name("std::array<int, 20ul>") == "std::array<int, 20>");
  CHECK(tidy_cpp_name("std::__shared_ptr<Order, (__gnu_cxx::_Lock_policy)2>") == "std::__shared_ptr<Order>");
  CHECK(tidy_cpp_name("Mine<char* const>") == "Mine<char* const>");
}

TEST_CASE("template arguments are split at their own commas", "[symbols]") {
  using List = std::vector<std::string_view>;
  CHECK(template_arguments("a::b<c<d, e>, f(g, h)>::i<j>") == List{"c<d, e>", "f(g, h)"});
  CHECK(template_arguments("operator<<").empty());
  CHECK(without_template_arguments("a<b<c>>::operator<<") == "a::operator<<");
  CHECK(without_template_arguments("a<b>::operator->") == "a::operator->");
}

TEST_CASE("any text can be tidied", "[symbols]") {
  constexpr std::array kPieces{
      "<",        ">",     ",", ", ",          "(",    ")",  " ", " const", "*", "std::", "std::allocator<",
      "operator", "[abi:", "]", "std::basic_", "char", "::", "-"};
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string name;
    for (auto count = random() % 14; count > 0; --count) name += kPieces[random() % kPieces.size()];
    REQUIRE(tidy_cpp_name(name).size() <= name.size());
    REQUIRE(without_template_arguments(name).size() <= name.size());
    REQUIRE(template_arguments(name).size() <= name.size());
  }
}

TEST_CASE("a name that expands without bound stays mangled", "[symbols]") {
  std::string symbol = "_Z1fI1aIiE";
  for (const char previous : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    symbol += std::string("S0_IS") + previous + "_S" + previous + "_E";
  }
  symbol += "Evv";
  CHECK(demangle(symbol).text == symbol);
  CHECK(demangle(symbol).language == Language::cpp);
}

TEST_CASE("only well-known wrappers are skipped", "[symbols]") {
  for (const char* name : {"xmalloc", "sdsnewlen", "g_slice_alloc", "ngx_palloc", "PyObject_Malloc",
                           "sqlite3DbMallocRawNN", "Pooled::operator new[]", "xcallocator<int>::data_alloc"}) {
    CHECK(is_known_wrapper(name));
  }
  for (const char* name : {"site_malloc", "alloc_session", "my_alloc", "xmalloc_stats", "shop::xmalloc"}) {
    CHECK_FALSE(is_known_wrapper(name));
  }
}

TEST_CASE("a long name keeps the part that tells it apart", "[symbols]") {
  constexpr std::string_view kName = "shop::Index<std::map<int, std::vector<Order>>>::operator<<";
  CHECK(abbreviated(kName, 58) == kName);
  CHECK(abbreviated(kName, 57) == "shop::Index<std::map<int, std::vector<...>>>::operator<<");
  CHECK(abbreviated(kName, 40) == "shop::Index<std::map<...>>::operator<<");
  CHECK(abbreviated(kName, 30) == "shop::Index<...>::operator<<");
  CHECK(abbreviated(kName, 20) == "...::operator<<");
  CHECK(abbreviated("a_function_with_no_scope", 10) == "a_funct...");
}

TEST_CASE("globs match with or without scope and template arguments", "[symbols]") {
  const GlobList skip("grow, pool::*, Table<int, long>::operator[], libvendor.so*");
  for (const char* name : {"grow", "util::grow<int>", "pool::take", "Table<int, long>::operator[]"}) {
    CHECK(skip.matches_function(name));
  }
  CHECK_FALSE(skip.matches_function("outgrow"));
  CHECK(skip.matches_module("libvendor.so.2"));
  CHECK_FALSE(skip.matches_module("grow"));
}

TEST_CASE("a glob with a slash or a dot matches whole parts of a path", "[symbols]") {
  for (const char* glob : {"third_party/", "*/third_party/*", "zlib/*.c", "Inflate.C", "../third_party/zlib"}) {
    CAPTURE(glob);
    CHECK(GlobList(glob).matches_file("/src/shop/third_party/zlib/inflate.c"));
    CHECK(GlobList(glob).matches_file("third_party/zlib/inflate.c"));
    CHECK_FALSE(GlobList(glob).matches_file("/src/my_third_party/gzlib/reinflate.c"));
  }
  CHECK_FALSE(GlobList("pool_*").matches_file("/src/pool_test.c"));
  CHECK(GlobList("libz.so").matches_module("/usr/lib/libz.so.1"));
}

TEST_CASE("paths tell a library's files from the project's", "[symbols]") {
  const auto is_library = [](std::string_view file, std::string_view main) {
    return is_foreign_source(file) || is_vendored(file, main) || is_installed_header(file, main);
  };
  for (const char* file :
       {"/usr/include/eigen3/Eigen/Core", "/opt/sdk/sysroot/usr/include/zlib.h", "/home/ada/libs/include/a.h",
        "/home/ada/shop/3rd-party/a.h", "/home/ada/shop/src/Vendor/a.c", "/home/ada/shop/build/vcpkg_installed/x64/a.h",
        "/home/ada/.cargo/registry/src/x/serde/src/de.rs", "/nix/store/1f-boost/a.hpp",
        "/home/ada/shop/build/order.pb.h", "/home/ada/shop/install/include/a.h", "external/abseil/a.h"}) {
    CAPTURE(file);
    CHECK(is_library(file, "/home/ada/shop/src/main.cpp"));
  }
  for (const char* file :
       {"/home/ada/shop/include/shop/a.h", "/home/ada/shop/libs/util/include/a.h", "/home/ada/common/a.cpp",
        "/home/ada/shop/src/vendor.cpp", "/home/ada/shop/src/external_api/a.cpp"}) {
    CAPTURE(file);
    CHECK_FALSE(is_library(file, "/home/ada/shop/src/main.cpp"));
  }
  CHECK_FALSE(is_library("/usr/src/app/include/a.h", "/usr/src/app/main.cpp"));
  CHECK_FALSE(is_library("/home/ada/vendor/lib/a.cpp", "/home/ada/vendor/main.cpp"));
  CHECK(is_library("/mnt/external/shop/deps/a.h", "/mnt/external/shop/main.cpp"));
  CHECK(is_library("/shop/third_party/zlib/a.c", "/shop/third_party/googletest/main.cc"));
  CHECK(installation_of("/usr/lib/x86_64-linux-gnu/libz.so.1") == "/usr");
  CHECK(installation_of("/opt/shop/lib/libshop.so") == "/opt/shop");
  CHECK(installation_of("/usr/src/app/build/lib/libshop.so").empty());
}

TEST_CASE("the standard libraries are told from the user's code", "[symbols]") {
  CHECK(is_runtime_module("libc.so.6"));
  CHECK(is_runtime_module("libc-2.31.so"));
  CHECK_FALSE(is_runtime_module("libc-client.so.2007e"));
  CHECK_FALSE(is_runtime_module("libcrypto.so.3"));
  CHECK(is_standard_function("getline", "/usr/include/x86_64-linux-gnu/bits/stdio.h", Language::c));
  CHECK(is_standard_function("<T as alloc::string::ToString>::to_string", "", Language::rust));
  CHECK_FALSE(is_standard_function("<shop::Order as core::clone::Clone>::clone", "", Language::rust));
  CHECK_FALSE(is_standard_function("<alloc::string::String as shop::Pad>::pad", "", Language::rust));
  CHECK_FALSE(is_standard_function("alloc::take", "/home/me/include/c++/alloc.h", Language::cpp));
}

}  // namespace
}  // namespace heapmon::symbols
