#include "core/track/library_code.h"

#include <sys/stat.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "core/host/libc_files.h"
#include "core/os/own_descriptors.h"

namespace heapmon {
namespace {

constexpr size_t kNameBytes = 24;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

// By the start of a name as C++ and Rust mangle it.
bool is_library_function(std::string_view name) {
  if (!name.starts_with("_Z")) return starts_with_any(name, {"__rust_", "__rdl_", "__rg_"});
  name.remove_prefix(std::min(name.find_first_not_of("_ZNKRO"), name.size()));
  return starts_with_any(name,
                         {"S", "nw", "na", "9__gnu_cxx", "11__gnu_debug", "3std", "4core", "5alloc", "9hashbrown"}) ||
         name.find("_$LT$") != std::string_view::npos;
}

bool is_library_module(const format::Module& module, std::string_view path) {
  return module.is_program == 0 &&
         (module.is_allocator != 0 || module.is_heapmon != 0 || is_libc_file(base_name(path)) ||
          is_loader_file(base_name(path)) ||
          starts_with_any(base_name(path), {"libstdc++.", "libc++", "libgfortran.", "libstd-"}));
}

// Returns the elements that it could read.
template <class T>
std::span<T> read_at(const OpenFile& file, uint64_t offset, T* into, size_t count) {
  const long bytes = system_call(SYS_pread64, file.number(), into, count * sizeof(T), offset);
  return {into, static_cast<size_t>(std::max(bytes, 0L)) / sizeof(T)};
}

}  // namespace

// The file is read in pieces rather than mapped, because its names may take hundreds of megabytes.
void LibraryCode::mark_functions(const OpenFile& file, uint16_t module, const ElfW(Shdr) & symbols,
                                 const ElfW(Shdr) & names) {
  std::array<ElfW(Sym), 512> symbol_room;
  std::array<char, 4096> name_room;
  std::span<char> window;
  uint64_t window_start = 0;
  for (uint64_t done = 0; done < symbols.sh_size; done += sizeof symbol_room) {
    const size_t count = std::min(symbol_room.size(), (symbols.sh_size - done) / sizeof(ElfW(Sym)));
    const std::span<ElfW(Sym)> part = read_at(file, symbols.sh_offset + done, symbol_room.data(), count);
    if (part.empty()) return;
    for (const ElfW(Sym) & symbol : part) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      if (symbol.st_name < window_start || symbol.st_name + kNameBytes > window_start + window.size()) {
        window_start = symbol.st_name;
        window = read_at(file, names.sh_offset + window_start, name_room.data(), name_room.size());
      }
      const std::span<char> name = window.subspan(symbol.st_name - window_start);
      if (!is_library_function({name.data(), std::min(name.size(), kNameBytes)})) continue;
      states_[module] = State::mixed;
      const uint64_t end = symbol.st_value + std::min<uint64_t>(symbol.st_size, 1 << 20);
      for (uint64_t offset = symbol.st_value / kBytesPerBit * kBytesPerBit; offset < end; offset += kBytesPerBit) {
        const size_t bit = bit_of(make_place(module, offset));
        bits_[bit / 64] |= uint64_t{1} << bit % 64;
      }
    }
  }
}

void LibraryCode::read_symbols(const OpenFile& file, uint16_t module) {
  ElfW(Ehdr) header{};
  read_at(file, 0, &header, 1);
  const auto section = [&](size_t index) {
    ElfW(Shdr) found{};
    read_at(file, header.e_shoff + index * sizeof found, &found, 1);
    return found;
  };
  ElfW(Shdr) symbols{};
  for (size_t index = 0; index < header.e_shnum && symbols.sh_type != SHT_SYMTAB; ++index) {
    const ElfW(Shdr) next = section(index);
    if (next.sh_type == SHT_SYMTAB || next.sh_type == SHT_DYNSYM) symbols = next;
  }
  mark_functions(file, module, symbols, section(symbols.sh_link));
}

void LibraryCode::learn(const ProfileFile& profile, const CodeMap& code, bool may_open_files) {
  for (const uint16_t id : code.loaded()) {
    if (id == 0 || states_[id] != State::unread) continue;
    const format::Module& module = profile.at<TableId::modules>(id);
    PathText path{};
    path << profile.text(module.path);
    states_[id] = is_library_module(module, path.view()) ? State::library : State::users;
    if (states_[id] == State::library || !may_open_files) continue;
    const auto read_from = [&](const char* name) {
      const OpenFile file(name, O_RDONLY | O_NONBLOCK);
      struct stat status {};
      const bool is_same = stat_descriptor(file.number(), status) == 0 && status.st_ino == module.inode;
      if (is_same) read_symbols(file, id);
      return is_same;
    };
    without_racing_for_descriptors([&] {
      if (!read_from(path.c_str()) && module.is_program != 0) read_from("/proc/self/exe");
    });
  }
}

}  // namespace heapmon
