// libFuzzer target: any bytes are refused with an Error, or give a profile that can be written, read again and merged.
#include <cstdlib>
#include <cstring>
#include <string>

#include "report/model/merge.h"
#include "report/model/stack_text.h"
#include "report/store/compact_schema.h"
#include "report/support/error.h"
#include "tests/unit/report/profile_bytes.h"

namespace heapmon::test {
namespace {

// A mapped profile is mostly zeros, on which mutations would be wasted. So "ZERO" and a byte stand for a run of them.
std::string expanded(std::string_view input) {
  constexpr std::string_view kMark = "ZERO";
  constexpr size_t kRunUnit = 64;
  constexpr size_t kLargestFile = size_t{1} << 20;
  std::string file;
  while (file.size() < kLargestFile) {
    const size_t at = input.find(kMark);
    if (at == std::string_view::npos || at + kMark.size() == input.size()) break;
    file.append(input.substr(0, at)).append(kRunUnit * static_cast<uint8_t>(input[at + kMark.size()]), '\0');
    input.remove_prefix(at + kMark.size() + 1);
  }
  return file.append(input);
}

// Otherwise nearly every change to a compact profile would stop at its checksum.
void mend_checksums(std::string& file) {
  if (!file.starts_with(std::string_view(kCompactMagic.data(), kCompactMagic.size()))) return;
  compact::ChunkHead head{};
  for (size_t at = compact::kFirstChunkOffset; at + sizeof head <= file.size(); at += sizeof head + head.length) {
    std::memcpy(&head, &file[at], sizeof head);
    head.checksum = compact::checksum_of(std::string_view(file).substr(at + sizeof head, head.length));
    std::memcpy(&file[at], &head, sizeof head);
  }
}

void exercise(const Profile& profile) {
  const Profile copy = read_bytes(compact_bytes(profile));
  if (summarize(copy).figures != summarize(profile).figures) std::abort();
  Merger merger;
  merger.add(profile);
  merger.add(copy);
  const Profile merged = merger.take();
  StackTexts texts(merged);
  for (const Row& row : merged.rows) texts.of_stack(row.node);
}

}  // namespace
}  // namespace heapmon::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string file = heapmon::test::expanded({reinterpret_cast<const char*>(data), size});
  heapmon::test::mend_checksums(file);
  heapmon::Profile profile;
  try {
    profile = heapmon::test::read_bytes(file);
  } catch (const heapmon::Error&) {
    return 0;
  }
  heapmon::test::exercise(profile);
  return 0;
}
