#include "core/host/module_file.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/host/loaded_object.h"
#include "core/os/system.h"

namespace heapmon {

ModuleFile::ModuleFile(const link_map* module, const char* path) {
  const bool is_program = module == LoadedObject::first();
  // The program's own name serves without /proc, and if it was started as an argument of the loader. The loader's name
  // for a library serves if that is /proc/self/fd/N.
  for (const char* candidate : {is_program ? "/proc/thread-self/exe" : path,
                                is_program ? reinterpret_cast<const char*>(getauxval(AT_EXECFN)) : module->l_name}) {
    if (candidate != nullptr && open(module, candidate)) return;
    close();
  }
}

bool ModuleFile::open(const link_map* module, const char* path) {
  struct stat status {};
  // Opening a device may do something.
  if (system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0 || !S_ISREG(status.st_mode)) return false;
  const OpenFile file(path, O_RDONLY | O_NONBLOCK);
  if (!file.is_open() || stat_descriptor(file.number(), status) != 0 || !S_ISREG(status.st_mode)) return false;
  const long start = system_call(SYS_mmap, nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start < 0) return false;
  bytes_ = {reinterpret_cast<const uint8_t*>(start), static_cast<size_t>(status.st_size)};
  const std::span<const ElfW(Ehdr)> header = array_at<ElfW(Ehdr)>(0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return false;
  sections_ = array_at<ElfW(Shdr)>(header[0].e_shoff, header[0].e_shnum);

  const std::span<const ElfW(Phdr)> loaded = LoadedObject(module).segments();
  const std::span<const ElfW(Phdr)> stored = array_at<ElfW(Phdr)>(header[0].e_phoff, header[0].e_phnum);
  if (!std::ranges::equal(std::as_bytes(loaded), std::as_bytes(stored))) return false;
  // The notes hold the build id.
  return std::ranges::all_of(loaded, [&](const ElfW(Phdr) & segment) {
    const uintptr_t notes = module->l_addr + segment.p_vaddr;
    return segment.p_type != PT_NOTE || !is_readable(notes) ||
           std::ranges::equal(array_at<uint8_t>(segment.p_offset, segment.p_memsz),
                              std::span(reinterpret_cast<const uint8_t*>(notes), segment.p_memsz));
  });
}

void ModuleFile::close() {
  if (!bytes_.empty()) system_call(SYS_munmap, bytes_.data(), bytes_.size());
  bytes_ = {};
  sections_ = {};
}

const ElfW(Shdr) * ModuleFile::section(std::string_view name) const {
  if (sections_.empty()) return nullptr;
  const size_t index = array_at<ElfW(Ehdr)>(0, 1)[0].e_shstrndx;
  if (index >= sections_.size()) return nullptr;
  const auto found = std::ranges::find_if(sections_, [&](const ElfW(Shdr) & section) {
    const std::span<const char> text = array_at<char>(sections_[index].sh_offset + section.sh_name, name.size() + 1);
    return !text.empty() && text.back() == '\0' && std::string_view(text.data(), name.size()) == name;
  });
  return found != sections_.end() ? &*found : nullptr;
}

void ModuleFile::forget_pages() const { system_call(SYS_madvise, bytes_.data(), bytes_.size(), MADV_DONTNEED); }

}  // namespace heapmon
