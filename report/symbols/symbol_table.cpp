#include "report/symbols/symbol_table.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <tuple>

#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

// Lower is better: `strdup` over `__strdup`, and an exported name over an internal one.
auto rank_of(const SymbolTable::Symbol& symbol) {
  const std::string_view name = symbol.name;
  return std::tuple(symbol.binding == STB_LOCAL, name.find_first_not_of('_'), name.substr(0, name.find('@')).size(),
                    name);
}

// Code is spread evenly, so dealing symbols into ranges of addresses does most of the work, several times faster than
// comparing them. Every profiled process waits for this at its exit.
std::vector<SymbolTable::Symbol> sorted_by_start(const std::vector<SymbolTable::Symbol>& symbols) {
  using Symbol = SymbolTable::Symbol;
  if (symbols.empty()) return {};
  const auto [lowest, highest] = std::ranges::minmax(symbols, {}, &Symbol::start);
  const auto shift = std::min<uint64_t>(std::bit_width((highest.start - lowest.start) / symbols.size()), 63);
  const auto range_of = [first = lowest.start, shift](const Symbol& symbol) { return (symbol.start - first) >> shift; };
  std::vector<uint32_t> ends(range_of(highest) + 1);
  for (const Symbol& symbol : symbols) ++ends[range_of(symbol)];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0U);
  std::vector<Symbol> sorted(symbols.size());
  for (const Symbol& symbol : symbols) sorted[ends[range_of(symbol)]++] = symbol;
  uint32_t first = 0;
  for (const uint32_t end : ends) {
    if (end - first > 1) std::ranges::sort(sorted.begin() + first, sorted.begin() + end, {}, &Symbol::start);
    first = end;
  }
  return sorted;
}

}  // namespace

void SymbolTable::add(const ElfFile& file, uint32_t section_type) {
  const ElfFile::Section* section = file.section_of_type(section_type);
  if (section == nullptr) return;
  Elf_Data* entries = elf_getdata(section->handle, nullptr);
  const Elf_Data* names = elf_getdata(elf_getscn(file.elf(), section->header.sh_link), nullptr);
  if (entries == nullptr || names == nullptr || names->d_buf == nullptr || names->d_size == 0) return;
  const char* text = static_cast<const char*>(names->d_buf);
  if (text[names->d_size - 1] != '\0') return;

  if (gelf_getclass(file.elf()) != ELFCLASS64 || entries->d_buf == nullptr) return;
  const std::span all(static_cast<const Elf64_Sym*>(entries->d_buf), entries->d_size / sizeof(Elf64_Sym));
  symbols_.reserve(symbols_.size() + all.size());
  for (const Elf64_Sym& entry : all) {
    if (entry.st_shndx == SHN_UNDEF || entry.st_size == 0 || entry.st_name >= names->d_size) continue;
    const char* name = text + entry.st_name;
    const int type = GELF_ST_TYPE(entry.st_info);
    if (type == STT_FUNC || (type == STT_OBJECT && std::strncmp(name, "_ZTV", 4) == 0)) {
      symbols_.push_back({entry.st_value, name, static_cast<uint32_t>(std::min<uint64_t>(entry.st_size, UINT32_MAX)),
                          static_cast<uint8_t>(GELF_ST_BIND(entry.st_info))});
    }
  }
  symbols_ = sorted_by_start(symbols_);
}

std::span<const SymbolTable::Symbol> SymbolTable::aliases_before(uint64_t address) const {
  const auto end = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  auto first = end;
  while (first != symbols_.begin() && (first - 1)->start == (end - 1)->start) --first;
  return {first, end};
}

const SymbolTable::Symbol* SymbolTable::covering(uint64_t address) const {
  const Symbol* best = nullptr;
  for (const Symbol& symbol : aliases_before(address)) {
    if (address - symbol.start < symbol.size && (best == nullptr || rank_of(symbol) < rank_of(*best))) best = &symbol;
  }
  return best;
}

const SymbolTable::Symbol* SymbolTable::named(std::string_view name) const {
  const auto found = std::ranges::find(symbols_, name, &Symbol::name);
  return found != symbols_.end() ? &*found : nullptr;
}

bool SymbolTable::is_folded(uint64_t address) const {
  const auto aliases = aliases_before(address);
  if (aliases.size() < 2 || covering(address) == nullptr) return false;
  // A constructor's variants share their code and their readable name.
  const std::string first = demangle(aliases[0].name).text;
  return std::ranges::any_of(aliases.subspan(1),
                             [&](const Symbol& other) { return demangle(other.name).text != first; });
}

std::vector<uint64_t> SymbolTable::members_of(std::string_view mangled_class) const {
  constexpr size_t kEnough = 4;
  // A qualified name is wrapped in N and E, and a member's name goes inside them.
  if (mangled_class.starts_with('N')) mangled_class = mangled_class.substr(1, mangled_class.size() - 2);
  std::vector<uint64_t> members;
  for (const Symbol& symbol : symbols_) {
    if (std::strncmp(symbol.name, "_ZN", 3) != 0) continue;
    const char* name = symbol.name + (symbol.name[3] == 'K' ? 4 : 3);
    if (std::strncmp(name, mangled_class.data(), mangled_class.size()) == 0) members.push_back(symbol.start);
    if (members.size() == kEnough) break;
  }
  return members;
}

}  // namespace heapmon::symbols
