#include "report/analysis/suppressions.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;

TEST_CASE("suppression files are read as people save them", "[suppressions]") {
  const char* text =
      GENERATE("leak:Foo::bar\nleak:lib a.so\n", "# known\r\n\r\nleak:Foo::bar\r\nleak:lib a.so",
               "\xEF\xBB\xBFleak:Foo::bar\n\xEF\xBB\xBFleak:lib a.so\n", "leak:Foo::bar\rleak:lib a.so\r",
               "  Leak : Foo::bar \t\n\t# note\nLEAK:lib a.so  # since 2.1\n\n\n");
  CHECK(parse_suppressions(text, "f") == std::vector<std::string>{"Foo::bar", "lib a.so"});
}

TEST_CASE("a bad suppression file is refused with its line and the cause", "[suppressions]") {
  CHECK_THROWS_WITH(parse_suppressions("leak:a\r\n\r\nFoo::bar\r\n", "f"),
                    ContainsSubstring("f:3: expected leak:PATTERN"));
  CHECK_THROWS_WITH(parse_suppressions("leak: # all", "f"),
                    ContainsSubstring("f:1") && ContainsSubstring("must follow"));
  CHECK_THROWS_WITH(parse_suppressions("{\n name\n Memcheck:Leak\n}", "f"), ContainsSubstring("Valgrind"));
  CHECK_THROWS_WITH(parse_suppressions("\xFF\xFEl\0e\0"sv, "f"), ContainsSubstring("UTF-8"));
  CHECK_THROWS_WITH(read_suppressions("/"), ContainsSubstring("Is a directory"));
  CHECK_THROWS_WITH(read_suppressions("/dev/zero"), ContainsSubstring("too large"));
}

TEST_CASE("patterns match as in LeakSanitizer", "[suppressions]") {
  for (const char* pattern : {"cache", "^app::", "fill$", "^app::cache_fill$", "app*fill", "*", "^*e_f*$", "l$"}) {
    CHECK(matches_suppression(pattern, "app::cache_fill"));
  }
  for (const char* pattern : {"Cache", "^cache", "cache$", "fill*app", "^app$", "app?:", "fill*l"}) {
    CHECK_FALSE(matches_suppression(pattern, "app::cache_fill"));
  }
  CHECK_FALSE(matches_suppression("*", ""));
}

TEST_CASE("a pattern's parameters are ignored", "[suppressions]") {
  CHECK(matches_function("Foo::bar(int, char const*) const", "Foo::bar"));
  CHECK(matches_function("^(anonymous namespace)::load()$", "(anonymous namespace)::load"));
  CHECK(matches_function("Foo::operator()(int)", "Foo::operator()"));
  CHECK_FALSE(matches_function("Foo::bar(int)", "Foo::barrier"));
  CHECK_FALSE(matches_function("*(int)", "main"));
  CHECK_FALSE(matches_function("main()::{lambda()#1}", "main"));
}

}  // namespace
}  // namespace heapmon
