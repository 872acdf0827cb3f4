#include "report/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "report/support/text.h"
#include "report/symbols/compression.h"

namespace heapmon::symbols {
namespace {

bool is_libelf_ready() {
  static const bool kIsReady = elf_version(EV_CURRENT) != EV_NONE;
  return kIsReady;
}

// libelf has two descriptors for a section. Older versions of libdw read the first, and newer ones the second.
void point_at(Elf_Scn* section, std::span<const uint8_t> bytes) {
  for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
    if (data == nullptr) continue;
    data->d_buf = const_cast<uint8_t*>(bytes.data());
    data->d_size = bytes.size();
    data->d_type = ELF_T_BYTE;
  }
}

}  // namespace

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  // Merely opening a FIFO or a device can block or have effects.
  struct stat status {};
  if (!is_libelf_ready() || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return std::nullopt;

  ElfFile file;
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    file.elf_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  }
  const bool is_elf = elf_kind(file.elf()) == ELF_K_ELF && elf_cntl(file.elf(), ELF_C_FDREAD) == 0;
  close(descriptor);
  if (!is_elf || !file.read_headers()) return std::nullopt;
  file.path_ = path;
  file.inode_ = status.st_ino;
  file.modified_ns_ = static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec;
  return file;
}

std::optional<ElfFile> ElfFile::from_bytes(std::vector<uint8_t> bytes) {
  if (!is_libelf_ready() || bytes.empty()) return std::nullopt;
  ElfFile file;
  std::vector<uint8_t>& image = file.buffers_.emplace_back(std::move(bytes));
  file.elf_.reset(elf_memory(reinterpret_cast<char*>(image.data()), image.size()));
  if (!file.read_headers()) return std::nullopt;
  return file;
}

bool ElfFile::read_headers() {
  GElf_Ehdr header;
  if (gelf_getehdr(elf(), &header) == nullptr) return false;
  is_fixed_ = header.e_type == ET_EXEC;
  size_t size = 0;
  const char* bytes = elf_rawfile(elf(), &size);
  bytes_ = {reinterpret_cast<const uint8_t*>(bytes), size};
  list_sections();
  return true;
}

void ElfFile::list_sections() {
  size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return;
  for (Elf_Scn* handle = elf_nextscn(elf(), nullptr); handle != nullptr; handle = elf_nextscn(elf(), handle)) {
    GElf_Shdr header;
    if (gelf_getshdr(handle, &header) == nullptr) continue;
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && (lowest_code_ == 0 || header.sh_addr < lowest_code_))
      lowest_code_ = header.sh_addr;
    if (header.sh_type == SHT_NOBITS) continue;
    if (header.sh_offset > bytes_.size() || header.sh_size > bytes_.size() - header.sh_offset) continue;
    if (const char* name = elf_strptr(elf(), names, header.sh_name)) sections_.push_back({name, header, handle});
  }
}

std::string ElfFile::build_id() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf(), &id);
  return size > 0 ? hexadecimal({static_cast<const uint8_t*>(id), static_cast<size_t>(size)}) : "";
}

const ElfFile::Section* ElfFile::section_of_type(uint32_t type) const {
  const auto found = std::ranges::find(sections_, type, [](const Section& section) { return section.header.sh_type; });
  return found == sections_.end() ? nullptr : &*found;
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [name](const Section& section) { return section.is_named(name); });
  return found == sections_.end() ? nullptr : &*found;
}

// elfutils knows zstd only from 0.189 on, and only if it was built with it.
void ElfFile::unpack(const Section& section) const {
  constexpr uint32_t kZstd = 2;
  GElf_Shdr header;
  GElf_Chdr compression;
  if (section.name.starts_with(".zdebug")) elf_compress_gnu(section.handle, 0, 0);
  if (gelf_getshdr(section.handle, &header) == nullptr || (header.sh_flags & SHF_COMPRESSED) == 0) return;
  const bool is_zstd = gelf_getchdr(section.handle, &compression) != nullptr && compression.ch_type == kZstd &&
                       header.sh_size > sizeof compression;
  if (!is_zstd && elf_compress(section.handle, 0, 0) >= 0) return;
  const auto packed = bytes_.subspan(header.sh_offset, header.sh_size);
  buffers_.push_back(is_zstd ? unpack_zstd(packed.subspan(sizeof compression), compression.ch_size)
                             : std::vector<uint8_t>());
  point_at(section.handle, buffers_.back());
  header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  gelf_update_shdr(section.handle, &header);
}

std::span<const uint8_t> ElfFile::contents(const Section& section) const {
  const bool is_packed = (section.header.sh_flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug");
  if (!is_packed) return bytes_.subspan(section.header.sh_offset, section.header.sh_size);
  if (std::ranges::count(unpacked_, section.handle) == 0) {
    unpacked_.push_back(section.handle);
    unpack(section);
  }
  const Elf_Data* data = elf_getdata(section.handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

std::span<const uint8_t> ElfFile::contents(std::string_view name) const {
  const Section* found = section(name);
  return found != nullptr ? contents(*found) : std::span<const uint8_t>();
}

void ElfFile::replace_contents(std::string_view name, std::span<const uint8_t> bytes) const {
  if (const Section* found = section(name)) point_at(found->handle, bytes);
}

std::span<const uint8_t> ElfFile::bytes_at(uint64_t address) const {
  for (const Section& section : sections_) {
    const GElf_Shdr& header = section.header;
    if ((header.sh_flags & SHF_ALLOC) != 0 && address - header.sh_addr < header.sh_size) {
      return bytes_.subspan(header.sh_offset, header.sh_size).subspan(address - header.sh_addr);
    }
  }
  return {};
}

}  // namespace heapmon::symbols
