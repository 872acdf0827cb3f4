#include "core/format/settings.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

struct Reading {
  Settings settings;
  std::vector<std::string> complaints;
};

Reading read(const std::vector<std::string>& entries) {
  std::vector<const char*> environment(entries.size() + 1);
  std::ranges::transform(entries, environment.begin(), &std::string::c_str);
  Reading reading;
  const auto collect = [](void* lines, std::string_view line) {
    static_cast<std::vector<std::string>*>(lines)->emplace_back(line);
  };
  const bool clean = read_settings(environment.data(), reading.settings, collect, &reading.complaints);
  CHECK(clean == reading.complaints.empty());
  return reading;
}

std::string complaint_about(const std::string& entry) {
  const Reading reading = read({entry});
  REQUIRE(reading.complaints.size() == 1);
  return reading.complaints[0];
}

bool is_default(const Settings& settings) {
  static_assert(std::has_unique_object_representations_v<Settings>, "it is stored in the profile as it is");
  const Settings defaults;
  return std::memcmp(&settings, &defaults, sizeof defaults) == 0;
}

TEST_CASE("each default in the table is that of the structure", "[settings]") {
  for (const SettingSpec& spec : setting_specs()) {
    CAPTURE(spec.variable);
    const Reading reading = read({std::string(spec.variable) + "=" + std::string(spec.default_text)});
    CHECK(reading.complaints.empty());
    CHECK(is_default(reading.settings));
  }
}

TEST_CASE("a flag is its variable in lower case", "[settings]") {
  REQUIRE(setting_specs().size() <= 64);
  for (const SettingSpec& spec : setting_specs()) {
    std::string variable = "HEAPMON_";
    for (const char c : spec.flag) variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
    CHECK(variable == spec.variable);
    CHECK(variable.size() < 32);
  }
}

TEST_CASE("every variable reaches its own field", "[settings]") {
  const auto [settings, complaints] = read({
      "HEAPMON_OUTPUT= out dir/%e \r",
      "HEAPMON_THRESHOLD=64 KiB",
      "HEAPMON_INTERVAL=500MS",
      "HEAPMON_TOP=7",
      "HEAPMON_SORT=Growth",
      "HEAPMON_DETAIL=No",
      "HEAPMON_DEPTH=4096",
      "HEAPMON_SKIP=my_*, Pool::*",
      "HEAPMON_SAMPLE=512k",
      "HEAPMON_SEED=42",
      "HEAPMON_COLLECT=off",
      "HEAPMON_FOLLOW=FALSE",
      "HEAPMON_KEEP=1k",
      "HEAPMON_WATCH=Off",
      "HEAPMON_SYMBOLS=bin:/Debug",
      "HEAPMON_LEAKS= yes",
      "HEAPMON_SUPPRESSIONS=Leaks.txt",
      "HEAPMON_EXPORT=/var/Metrics",
      "HEAPMON_EXPORT_KEEP=5",
      "HEAPMON_DEBUGINFOD=On",
      "HEAPMON_MAX_STACKS=1,000",
      "HEAPMON_MEMORY= 8 mib",
      "HEAPMON_UNWINDER=VERIFY",
      "HEAPMON_LOG=warning",
  });
  CHECK(complaints.empty());
  CHECK(std::string(settings.output.data()) == "out dir/%e");
  CHECK(settings.threshold_bytes == 65536);
  CHECK(settings.interval_ms == 500);
  CHECK(settings.top == 7);
  CHECK(settings.sort == SortKey::growth);
  CHECK(settings.depth == 4096);
  CHECK(std::string(settings.skip.data()) == "my_*, Pool::*");
  CHECK(settings.sample_bytes == 524288);
  CHECK(settings.seed == 42);
  CHECK(std::string(settings.suppressions.data()) == "Leaks.txt");
  CHECK(std::string(settings.export_folder.data()) == "/var/Metrics");
  CHECK(settings.export_keep == 5);
  CHECK(!settings.watch);
  CHECK(std::string(settings.symbols.data()) == "bin:/Debug");
  CHECK(settings.max_stacks == 1000);
  CHECK(settings.memory_bytes == 8 << 20);
  CHECK(settings.unwinder == UnwinderKind::verify);
  CHECK(settings.log == LogLevel::warn);
  CHECK(std::vector{settings.detail, settings.collect, settings.follow, settings.leaks, settings.debuginfod} ==
        std::vector{false, false, false, true, true});
}

TEST_CASE("what is empty, or not a setting of ours, changes nothing", "[settings]") {
  const Reading reading = read({"HEAPMON_TOP=", "HEAPMON_OUTPUT= \t", "HEAPMON_NOTHING=", "HEAPMON_DEPTH", "", "=",
                                "HEAPMON_SESSION=0123456789abcdef:/", "HEAPMON=/opt", "heapmon_dir=/opt", "HOME=/"});
  CHECK(reading.complaints.empty());
  CHECK(is_default(reading.settings));

  Settings settings;
  CHECK(read_settings(nullptr, settings, nullptr, nullptr));
}

TEST_CASE("quotes around a value are no part of it", "[settings]") {
  const Settings settings = read({"HEAPMON_TOP='3'", "HEAPMON_OUTPUT=\"a b/\" \r", "HEAPMON_DEPTH=\"\""}).settings;
  CHECK(settings.top == 3);
  CHECK(std::string(settings.output.data()) == "a b/");
  CHECK(settings.depth == Settings{}.depth);
}

TEST_CASE("the first of two entries counts", "[settings]") {
  CHECK(read({"HEAPMON_TOP=1", "HEAPMON_TOP=2"}).settings.top == 1);
}

TEST_CASE("a bad value is named, and leaves the default", "[settings]") {
  const std::string entry = GENERATE(
      as<std::string>{}, "HEAPMON_THRESHOLD=lots", "HEAPMON_INTERVAL=-1", "HEAPMON_TOP=1.5", "HEAPMON_SORT=size",
      "HEAPMON_DETAIL=2", "HEAPMON_DEPTH=0", "HEAPMON_DEPTH=4097", "HEAPMON_DEPTH=4294967297", "HEAPMON_SAMPLE=2TiB",
      "HEAPMON_MAX_STACKS=4000001", "HEAPMON_OUTPUT=a%", "HEAPMON_OUTPUT=%x", "HEAPMON_OUTPUT=%q{A", "HEAPMON_LOG=o");
  CHECK_THAT(complaint_about(entry), StartsWith(entry + " is not accepted: use "));
  CHECK(is_default(read({entry}).settings));
}

TEST_CASE("one bad value does not stop the others", "[settings]") {
  const Reading reading = read({"HEAPMON_SORT=size", "HEAPMON_TOP=3", "HEAPMON_WHAT=1"});
  CHECK(reading.complaints.size() == 2);
  CHECK(reading.settings.top == 3);
}

TEST_CASE("text fits whole or is refused", "[settings]") {
  const std::string longest(1023, 'x');
  CHECK(read({"HEAPMON_SKIP=" + longest}).settings.skip.data() == longest);
  CHECK_THAT(complaint_about("HEAPMON_SKIP=x" + longest),
             ContainsSubstring("xxx... is not") && ContainsSubstring("1023 bytes"));
}

TEST_CASE("an unknown name gets the near one, or else all", "[settings]") {
  CHECK(complaint_about("HEAPMON_TRESHOLD=1") == "HEAPMON_TRESHOLD is not a setting: did you mean HEAPMON_THRESHOLD?");
  CHECK_THAT(complaint_about("HEAPMON_OUT=x"), ContainsSubstring("HEAPMON_OUTPUT?"));
  CHECK_THAT(complaint_about("HEAPMON_LOG_LEVEL=off"), ContainsSubstring("HEAPMON_LOG?"));
  CHECK_THAT(complaint_about("HEAPMON_EXPORTKEEP=1"), ContainsSubstring("HEAPMON_EXPORT_KEEP?"));
  CHECK_THAT(complaint_about("heapmon_top=1"), ContainsSubstring("HEAPMON_TOP?"));
  const std::string line = complaint_about("HEAPMON_" + std::string(500, 'Z') + "=1");
  for (const SettingSpec& spec : setting_specs())
    CHECK_THAT(line, ContainsSubstring(std::string(spec.variable.substr(8))));
}

TEST_CASE("a complaint cannot drive a terminal", "[settings]") {
  CHECK_THAT(complaint_about("HEAPMON_TOP=a\nb\x1b[2J\xc2\x9bé"), ContainsSubstring("=a?b?[2J?é is"));
  CHECK_THAT(complaint_about("HEAPMON_TOP=" + std::string(59, 'x') + "é"), ContainsSubstring("x... is"));
}

TEST_CASE("any entry is either applied or gets one short line", "[settings]") {
  std::mt19937 random(1);
  const std::vector<std::string> pieces{"1", "0",  "9999999999", ".", ",",    " ",    "k", "ms",   "%",   "q{",
                                        "}", "\n", "\xc2",       "=", "\x1b", "\xff", "-", "true", "live"};
  for (int round = 0; round < 5000; ++round) {
    std::string entry(setting_specs()[random() % setting_specs().size()].variable);
    if (random() % 4 == 0) entry[random() % entry.size()] = static_cast<char>(1 + random() % 255);
    entry += '=';
    for (size_t count = random() % 6; count > 0; --count) entry += pieces[random() % pieces.size()];
    CAPTURE(entry);
    const Reading reading = read({entry});
    REQUIRE(reading.complaints.size() <= 1);
    for (const std::string& line : reading.complaints) {
      REQUIRE(is_default(reading.settings));
      REQUIRE(line.size() < 399);
      REQUIRE(std::ranges::none_of(line, [](unsigned char c) { return c < ' '; }));
    }
  }
}

}  // namespace
}  // namespace heapmon
