#include "report/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "report/support/text.h"

namespace heapmon::symbols {

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  static const bool kLibelfReady = elf_version(EV_CURRENT) != EV_NONE;
  // Merely opening a FIFO or a device can block or have effects.
  struct stat status {};
  if (!kLibelfReady || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return std::nullopt;

  ElfFile file;
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
    file.elf_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  }
  const bool is_elf = elf_kind(file.elf()) == ELF_K_ELF && elf_cntl(file.elf(), ELF_C_FDREAD) == 0;
  close(descriptor);
  if (!is_elf) return std::nullopt;

  size_t size = 0;
  const char* bytes = elf_rawfile(file.elf(), &size);
  file.bytes_ = {reinterpret_cast<const uint8_t*>(bytes), size};
  file.path_ = path;
  file.modified_ns_ = static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec;
  GElf_Ehdr header;
  file.is_fixed_ = gelf_getehdr(file.elf(), &header) != nullptr && header.e_type == ET_EXEC;
  file.list_sections();
  return file;
}

void ElfFile::list_sections() {
  size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return;
  for (Elf_Scn* handle = elf_nextscn(elf(), nullptr); handle != nullptr; handle = elf_nextscn(elf(), handle)) {
    GElf_Shdr header;
    if (gelf_getshdr(handle, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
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

bool ElfFile::has_dwarf() const {
  return std::ranges::any_of(sections_, [](const Section& section) {
    return section.name == ".debug_info" || section.name == ".zdebug_info";
  });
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
