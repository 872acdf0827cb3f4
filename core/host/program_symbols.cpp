#include "core/host/program_symbols.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <cstring>

#include "core/os/system.h"

namespace heapmon {

ProgramSymbols::ProgramSymbols() {
  // The second serves without /proc, and for a program that was started as an argument of the loader.
  for (const char* path : {"/proc/thread-self/exe", reinterpret_cast<const char*>(getauxval(AT_EXECFN))}) {
    if (path != nullptr && open(path)) {
      find_symbols();
      return;
    }
    close();
  }
}

ProgramSymbols::~ProgramSymbols() { close(); }

bool ProgramSymbols::open(const char* path) {
  const OpenFile file(path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!file.is_open() || stat_descriptor(file.number(), status) != 0 || !S_ISREG(status.st_mode)) return false;
  const long start = system_call(SYS_mmap, nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start < 0) return false;
  bytes_ = {reinterpret_cast<const uint8_t*>(start), static_cast<size_t>(status.st_size)};
  const std::span<const ElfW(Ehdr)> header = array_at<ElfW(Ehdr)>(0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return false;
  sections_ = array_at<ElfW(Shdr)>(header[0].e_shoff, header[0].e_shnum);

  const std::span<const ElfW(Phdr)> loaded = LoadedObject(LoadedObject::first()).segments();
  const std::span<const ElfW(Phdr)> stored = array_at<ElfW(Phdr)>(header[0].e_phoff, header[0].e_phnum);
  if (!std::ranges::equal(std::as_bytes(loaded), std::as_bytes(stored))) return false;
  // The notes hold the build id.
  return std::ranges::all_of(loaded, [&](const ElfW(Phdr) & segment) {
    const uintptr_t notes = LoadedObject::first()->l_addr + segment.p_vaddr;
    return segment.p_type != PT_NOTE || !is_readable(notes) ||
           std::ranges::equal(array_at<uint8_t>(segment.p_offset, segment.p_memsz),
                              std::span(reinterpret_cast<const uint8_t*>(notes), segment.p_memsz));
  });
}

void ProgramSymbols::close() {
  if (!bytes_.empty()) system_call(SYS_munmap, bytes_.data(), bytes_.size());
  bytes_ = {};
  sections_ = {};
}

void ProgramSymbols::find_symbols() {
  auto table = std::ranges::find(sections_, SHT_SYMTAB, &ElfW(Shdr)::sh_type);
  if (table == sections_.end()) table = std::ranges::find(sections_, SHT_DYNSYM, &ElfW(Shdr)::sh_type);
  if (table == sections_.end() || table->sh_link >= sections_.size()) return;
  names_ = array_at<char>(sections_[table->sh_link].sh_offset, sections_[table->sh_link].sh_size);
  if (names_.empty() || names_.back() != '\0') return;
  symbols_ = array_at<ElfW(Sym)>(table->sh_offset, table->sh_size / sizeof(ElfW(Sym)));
}

void ProgramSymbols::forget_pages() const { system_call(SYS_madvise, bytes_.data(), bytes_.size(), MADV_DONTNEED); }

}  // namespace heapmon
