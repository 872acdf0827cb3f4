#include <protozero/pbf_writer.hpp>

#include "report/store/compact_schema.h"
#include "report/support/error.h"
#include "tests/unit/catch.h"
#include "tests/unit/report/mapped_builder.h"
#include "tests/unit/report/profile_bytes.h"

namespace heapmon::test {
namespace {

Profile named_profile() {
  MappedBuilder built = varied_profile();
  built.header.settings.sample_bytes = 4096;
  built.header.settings.detail = false;
  built.header.settings.threshold_bytes = 0;
  built.header.process.exit_status = -1;
  Profile profile = read_bytes(built.bytes());
  profile.frames.push_back(
      {.function = profile.strings.intern("load"), .file = profile.strings.intern("a.c"), .line = 7, .flags = 3});
  profile.addresses[2].frame_count = 1;
  profile.rows[0].type = profile.strings.intern("Order");
  return profile;
}

// Inserts a chunk before the empty one at the end.
std::string with_chunk(std::string file, const std::string& message) {
  const compact::ChunkHead head{static_cast<uint32_t>(message.size()), compact::checksum_of(message)};
  return file.insert(file.size() - sizeof head,
                     std::string(reinterpret_cast<const char*>(&head), sizeof head) + message);
}

TEST_CASE("a compact profile gives back what was written", "[compact]") {
  const Profile original = named_profile();
  const std::string bytes = compact_bytes(original);
  const Profile copy = read_bytes(bytes);
  CHECK(compact_bytes(copy) == bytes);
  REQUIRE(copy.rows.size() == original.rows.size());
  for (size_t i = 0; i < copy.rows.size(); ++i) {
    CHECK(copy.rows[i].figures == original.rows[i].figures);
    CHECK(copy.rows[i].history == original.rows[i].history);
  }
  CHECK(copy.strings[copy.modules[1].path] == "/absent/caf\xe9");
  CHECK(copy.strings[copy.modules[1].name] == "caf\uFFFD");
  CHECK(copy.strings[copy.modules[2].build_id] == "ab01");
  CHECK(copy.frames_of(copy.addresses[2])[0].flags == 3);
  CHECK(copy.strings[copy.rows[0].type] == "Order");
  CHECK(copy.timeline[0].largest[0].live_bytes == 1600);
  CHECK(copy.scopes[1].by_call[0].bytes == 640);
  CHECK(copy.held_leaks[0].bytes == 200);
  CHECK(copy.vtables[0].blocks == 7);
  const Process& process = copy.processes[0];
  CHECK(process.exit_status == -1);
  CHECK(process.resident.total == 1 << 20);
  CHECK_FALSE(process.settings.detail);
  CHECK(process.settings.threshold_bytes == 0);
}

TEST_CASE("rows and nodes survive the ends of blocks and chunks", "[compact]") {
  MappedBuilder built;
  const uint16_t module = built.add_module("/absent/app");
  for (uint32_t i = 1; i <= 20 * compact::kBlockElements + 1; ++i) {
    built.count(built.add_row(built.add_node(i / 2, module, i)), i, i % 7 == 0 ? i : 0, i, i / 30);
  }
  const Profile original = read_bytes(built.bytes());
  const Profile copy = read_bytes(compact_bytes(original));
  CHECK(std::ranges::equal(copy.rows, original.rows, [](const Row& left, const Row& right) {
    return left.node == right.node && left.figures == right.figures && left.history == right.history;
  }));
  CHECK(std::ranges::equal(copy.nodes, original.nodes, [](const Node& left, const Node& right) {
    return left.parent == right.parent && left.address == right.address;
  }));
}

TEST_CASE("every changed byte and every cut of a compact profile is noticed", "[compact]") {
  const std::string whole = compact_bytes(named_profile());
  for (size_t at = 1; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    REQUIRE_THROWS_AS(read_bytes(damaged), Error);
    REQUIRE_THROWS_WITH(read_bytes(whole.substr(0, at)), ContainsSubstring("truncated"));
  }
  CHECK_THROWS_WITH(read_bytes(whole + whole), ContainsSubstring("follows its end"));
}

TEST_CASE("fields of a later release are skipped", "[compact]") {
  const std::string whole = compact_bytes(named_profile());
  std::string message;
  protozero::pbf_writer writer(message);
  writer.add_string(900, "a table of the future");
  protozero::pbf_writer(writer, compact::kHistory).add_fixed64(901, 1);
  CHECK(compact_bytes(read_bytes(with_chunk(whole, message))) == whole);
}

TEST_CASE("a good checksum does not make a chunk trusted", "[compact]") {
  std::string message;
  protozero::pbf_writer writer(message);
  const auto check_refusal = [&] {
    CHECK_THROWS_WITH(read_bytes(with_chunk(compact_bytes(named_profile()), message)), ContainsSubstring("corrupt"));
  };
  SECTION("a field of the wrong type") {
    writer.add_uint64(compact::kModule, 5);
    check_refusal();
  }
  SECTION("a name out of range") {
    protozero::pbf_writer(writer, compact::kFrame).add_uint64(1, 9999);
    check_refusal();
  }
  SECTION("frames out of range") {
    protozero::pbf_writer(writer, compact::kAddress).add_uint64(4, 50);
    check_refusal();
  }
  SECTION("rows without figures") {
    protozero::pbf_writer(writer, compact::kRows).add_string(compact::kRowNode, "\1\1");
    check_refusal();
  }
  SECTION("a node that is its own parent") {
    protozero::pbf_writer(writer, compact::kNodes).add_string(compact::kNodeDistanceToParent, std::string(1, '\0'));
    check_refusal();
  }
}

TEST_CASE("a small file cannot ask for a stack of gigabytes", "[compact]") {
  Profile profile = named_profile();
  const auto address = static_cast<AddressId>(profile.addresses.size());
  profile.addresses.push_back({.first_frame = static_cast<uint32_t>(profile.frames.size()), .frame_count = 1000});
  profile.frames.resize(profile.frames.size() + 1000, {.function = profile.strings.intern(std::string(100'000, 'x'))});
  profile.nodes.push_back({0, address});
  CHECK_NOTHROW(read_bytes(compact_bytes(profile)));
  for (int i = 0; i < 100; ++i) profile.nodes.push_back({static_cast<NodeId>(profile.nodes.size() - 1), address});
  CHECK_THROWS_WITH(read_bytes(compact_bytes(profile)), ContainsSubstring("impossibly long"));
}

}  // namespace
}  // namespace heapmon::test
