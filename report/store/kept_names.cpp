#include "report/store/kept_names.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <optional>

#include "core/format/names_room.h"
#include "report/store/compact.h"
#include "report/store/compact_reader.h"
#include "report/store/compact_schema.h"
#include "report/store/mapped_layout.h"
#include "report/support/descriptor.h"

namespace heapmon {
namespace {

constexpr size_t kMostPackedBytes = format::kNamesSlotBytes - sizeof(format::NamesSlot);
constexpr size_t kMostUnpackedBytes = 16 * format::kNamesSlotBytes;

struct NamesInFile {
  uint64_t sequence = 0;
  std::string packed;
  std::optional<uint64_t> other_slot;  // Its offset, if there is a room.
};

NamesInFile latest_names(const ProfileFile& file) {
  const MappedLayout layout(file);
  const uint64_t end = layout.read_header().tables[0].offsets[0];
  if (end < layout.header_bytes() + format::kNamesRoomBytes || end > file.size()) return {};
  const std::array slots{end - format::kNamesRoomBytes, end - format::kNamesSlotBytes};
  NamesInFile latest{0, "", slots[0]};
  for (size_t index = 0; index < slots.size(); ++index) {
    const auto slot = file.read<format::NamesSlot>(slots[index]);
    if (slot.sequence <= latest.sequence || slot.bytes > kMostPackedBytes) continue;
    std::string packed(slot.bytes, '\0');
    file.read(slots[index] + sizeof slot, packed.data(), packed.size());
    if (compact::checksum_of(packed) == slot.checksum) latest = {slot.sequence, std::move(packed), slots[1 - index]};
  }
  return latest;
}

Bytef* zlib_bytes(std::string_view text) { return reinterpret_cast<Bytef*>(const_cast<char*>(text.data())); }

}  // namespace

std::string read_kept_names(const ProfileFile& file) { return latest_names(file).packed; }

Profile kept_names_of(const Profile& profile) {
  if (profile.kept_names.empty()) return {};
  std::string bytes(kMostUnpackedBytes, '\0');
  uLongf size = bytes.size();
  if (uncompress(zlib_bytes(bytes), &size, zlib_bytes(profile.kept_names), profile.kept_names.size()) != Z_OK)
    return {};
  const Descriptor copy(memfd_create("heapmon", MFD_CLOEXEC));
  try {
    Output out(copy.get(), "the kept names");
    (out << std::string_view(bytes.data(), size)).flush();
    const ProfileFile file(copy.get(), "the kept names");
    return file.is_compact() ? read_compact(file) : Profile{};
  } catch (const Error&) {
    return {};
  }
}

bool keep_names(int descriptor, const std::string& path, const Profile& names) {
  const NamesInFile latest = latest_names(ProfileFile(descriptor, path));
  if (!latest.other_slot) return true;
  Output plain;
  write_compact(names, plain);
  std::string bytes(format::kNamesSlotBytes, '\0');
  const std::string_view room = std::string_view(bytes).substr(sizeof(format::NamesSlot));
  uLongf size = room.size();
  if (plain.text().size() > kMostUnpackedBytes ||
      compress(zlib_bytes(room), &size, zlib_bytes(plain.text()), plain.text().size()) != Z_OK) {
    return false;
  }
  const format::NamesSlot slot{latest.sequence + 1, static_cast<uint32_t>(size),
                               compact::checksum_of(room.substr(0, size))};
  std::memcpy(bytes.data(), &slot, sizeof slot);
  if (pwrite(descriptor, bytes.data(), sizeof slot + size, static_cast<off_t>(*latest.other_slot)) < 0) {
    throw system_failure("cannot write " + path);
  }
  return true;
}

}  // namespace heapmon
