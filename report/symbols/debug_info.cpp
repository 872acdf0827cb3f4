#include "report/symbols/debug_info.h"

#include <elfutils/libdwelf.h>

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <unordered_set>

#include "report/support/text.h"
#include "report/symbols/module_files.h"
#include "report/symbols/names.h"
#include "report/symbols/standard_library.h"

namespace heapmon::symbols {
namespace {

// The sections that libdw is asked about are unpacked first, since it may not know their compression.
Dwarf* open_dwarf(const ElfFile& file) {
  for (const ElfFile::Section& section : file.sections()) {
    const bool is_unused = section.name.starts_with(".debug_mac") || section.name.find("pub") != std::string_view::npos;
    if (section.name.find("debug_") <= 2 && !is_unused) static_cast<void>(file.contents(section));
  }
  return dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr);
}

const char* file_of_row(const Die& unit, const std::optional<LineTable::Row>& row) {
  Dwarf_Files* files = nullptr;
  if (!row || dwarf_getsrcfiles(unit.raw(), &files, nullptr) != 0) return nullptr;
  return dwarf_filesrc(files, row->file, nullptr, nullptr);
}

// Of ranges that start together, as the copies of an inline function do, the first is the one that the linker kept.
template <typename Ranges>
void sort_ranges(Ranges& ranges) {
  const auto start = [](const auto& range) { return range.start; };
  std::ranges::stable_sort(ranges, {}, start);
  const auto start_together = [](const auto& one, const auto& other) { return one.start == other.start; };
  ranges.erase(std::unique(ranges.begin(), ranges.end(), start_together), ranges.end());
}

template <typename Ranges>
const typename Ranges::value_type* covering(const Ranges& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, [](const auto& range) { return range.start; });
  return after != ranges.begin() && address < (after - 1)->end ? &*(after - 1) : nullptr;
}

template <typename Ranges>
void add_inlined_calls(Ranges& ranges, const Die& scope, int depth) {
  for (Die child = scope.child(); child && depth < kDeepestNesting; child = child.sibling()) {
    if (child.tag() == DW_TAG_lexical_block) add_inlined_calls(ranges, child, depth + 1);
    if (child.tag() != DW_TAG_inlined_subroutine) continue;
    child.for_each_range([&](uint64_t start, uint64_t end) { ranges.push_back({start, end, child}); });
  }
}

// A constructor or assignment that the compiler wrote. A lambda is artificial too, but its body is the user's.
bool is_implicit_member(const Die& function) {
  return function.flag(DW_AT_artificial) && !function.name().starts_with("operator()") &&
         (function.name() == "operator=" || function.reference(DW_AT_object_pointer));
}

}  // namespace

// Linkers move discarded code to address 0 or 1, where a module has its header.
DebugInfo::DebugInfo(const ElfFile& file, const ModuleSearch& search, std::atomic<DebugFault>& fault)
    : file_(file),
      fault_(fault),
      lowest_code_(std::max<uint64_t>(file.lowest_code(), sizeof(Elf64_Ehdr))),
      split_units_(file, search),
      dwarf_(open_dwarf(file)) {}

std::unique_ptr<DebugInfo> DebugInfo::open(const ElfFile& file, const ModuleSearch& search,
                                           std::atomic<DebugFault>& fault) {
  const auto fail = [&](DebugFault cause) {
    fault = cause;
    return nullptr;
  };
  std::unique_ptr<DebugInfo> info(new DebugInfo(file, search, fault));
  if (!info->dwarf_ || file.contents(".debug_info").empty()) return fail(DebugFault::unreadable);

  // Left to itself, libdw would take whatever lies at the shared file's path.
  const char* name = nullptr;
  const void* id = nullptr;
  if (const ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf(), &name, &id); size > 0) {
    const std::string build_id = hexadecimal({static_cast<const uint8_t*>(id), static_cast<size_t>(size)});
    info->shared_file_ = find_shared_debug_file(file, name, build_id, search.options);
    if (!info->shared_file_) return fail(DebugFault::shared_missing);
    info->shared_dwarf_.reset(open_dwarf(*info->shared_file_));
    if (!info->shared_dwarf_) return fail(DebugFault::unreadable);
    dwarf_setalt(info->dwarf(), info->shared_dwarf_.get());
  }
  info->list_units();
  if (!info->unit_ranges_.empty()) return info;
  // Units that can be read may simply have no code.
  Dwarf_CU* first = nullptr;
  Dwarf_Die top{};
  const bool is_readable =
      dwarf_get_units(info->dwarf(), nullptr, &first, nullptr, nullptr, &top, nullptr) == 0 && !Die(top).name().empty();
  return is_readable ? nullptr : fail(DebugFault::unreadable);
}

// .debug_aranges is quicker to read than the units, but lists only those whose compiler wrote it.
void DebugInfo::list_units() {
  const auto add = [&](uint64_t start, uint64_t end, Dwarf_Off unit) {
    if (start >= lowest_code_ && start < end) unit_ranges_.push_back({start, end, unit});
  };
  std::unordered_set<Dwarf_Off> listed;
  Dwarf_Aranges* table = nullptr;
  size_t count = 0;
  if (dwarf_getaranges(dwarf(), &table, &count) != 0) count = 0;
  for (size_t index = 0; index < count; ++index) {
    Dwarf_Addr start = 0;
    Dwarf_Word length = 0;
    Dwarf_Off unit = 0;
    if (dwarf_getarangeinfo(dwarf_onearange(table, index), &start, &length, &unit) != 0) continue;
    add(start, start + length, unit);
    listed.insert(unit);
  }
  size_t header = 0;
  for (Dwarf_Off at = 0, next = 0; dwarf_nextcu(dwarf(), at, &next, &header, nullptr, nullptr, nullptr) == 0;
       at = next) {
    Dwarf_Die unit;
    if (listed.contains(at + header) || dwarf_offdie(dwarf(), at + header, &unit) == nullptr) continue;
    Die(unit).for_each_range([&](uint64_t start, uint64_t end) { add(start, end, at + header); });
  }
  std::ranges::sort(unit_ranges_, {}, &Range<Dwarf_Off>::value);
  sort_ranges(unit_ranges_);
}

DebugInfo::Unit* DebugInfo::find_unit(uint64_t address) {
  const auto* range = covering(unit_ranges_, address);
  if (range == nullptr) return nullptr;
  const auto [entry, is_new] = units_.try_emplace(range->value);
  Unit& unit = entry->second;
  Dwarf_Die top;
  if (is_new && dwarf_offdie(dwarf(), range->value, &top) != nullptr) {
    unit.lines = unit.entries = Die(top);
    if (is_skeleton(unit.lines)) {
      const std::optional<SplitUnits::Unit> split = split_units_.find(unit.lines);
      if (split) std::tie(unit.lines, unit.entries) = std::pair(split->skeleton, split->entries);
      unit.is_split_missing = !split;
      if (!split) fault_ = DebugFault::split_missing;
    }
    list_functions(unit, false);
  }
  return unit.lines ? &unit : nullptr;
}

Die DebugInfo::unit_at(uint64_t address) {
  const Unit* unit = find_unit(address);
  return unit == nullptr ? Die() : unit->entries;
}

bool DebugInfo::lacks_split_unit(uint64_t address) {
  const Unit* unit = find_unit(address);
  return unit != nullptr && unit->is_split_missing;
}

void DebugInfo::list_functions(Unit& unit, bool with_local) {
  unit.has_local_functions = with_local;
  unit.functions.clear();
  add_functions(unit, unit.entries, 0);
  sort_ranges(unit.functions);
}

// Most functions are defined in a namespace. To look inside classes and functions too is to read the whole unit.
void DebugInfo::add_functions(Unit& unit, const Die& scope, int depth) {
  const auto add = [&](const Die& child) {
    const int tag = child.tag();
    if (tag == DW_TAG_subprogram) {
      child.for_each_range([&](uint64_t start, uint64_t end) {
        if (start >= lowest_code_) return unit.functions.push_back({start, end, child});
        unit.discarded_end = std::max(unit.discarded_end, end);
      });
    }
    const bool is_local = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || child.is_class();
    if (tag == DW_TAG_namespace || tag == DW_TAG_module || (is_local && unit.has_local_functions)) {
      add_functions(unit, child, depth + 1);
    }
  };
  if (depth == 0 || scope.tag() == DW_TAG_namespace) {
    if (depth < kDeepestNesting) std::ranges::for_each(tree_.children(scope), add);
  } else {
    for (Die child = scope.child(); child && depth < kDeepestNesting; child = child.sibling()) add(child);
  }
}

const std::vector<DebugInfo::Range<Die>>& DebugInfo::inlined_calls(const Die& function) {
  const auto [entry, is_new] = inlined_calls_.try_emplace(function.key());
  if (is_new) {
    add_inlined_calls(entry->second, function, 0);
    sort_ranges(entry->second);
  }
  return entry->second;
}

Die DebugInfo::function_at(uint64_t address) {
  Unit* unit = find_unit(address);
  if (unit == nullptr) return {};
  if (covering(unit->functions, address) == nullptr && !unit->has_local_functions) list_functions(*unit, true);
  const auto* range = covering(unit->functions, address);
  return range == nullptr ? Die() : range->value;
}

std::vector<Die> DebugInfo::functions_at(uint64_t address) {
  std::vector<Die> chain;
  for (Die function = function_at(address); function;) {
    chain.push_back(function);
    const auto* range = covering(inlined_calls(function), address);
    function = range == nullptr ? Die() : range->value;
  }
  return chain;
}

Language DebugInfo::language_of(const Die& die) {
  switch (dwarf_srclang(die.unit().raw())) {
    case -1:
      return Language::unknown;
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
      return Language::c;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
      return Language::cpp;
    case DW_LANG_Rust:
      return Language::rust;
    default:
      return Language::other;
  }
}

const std::string& DebugInfo::full_path(const char* file, const Unit& unit) {
  const auto [entry, is_new] = paths_.try_emplace(file);
  if (is_new && file != nullptr) {
    const std::string_view folder = unit.lines.text(DW_AT_comp_dir);
    // libdw has already put a relative folder before the files that lie in it.
    const bool is_joined = std::string_view(file).starts_with(folder);
    entry->second = (std::filesystem::path(is_joined ? "" : folder) / file).lexically_normal();
  }
  return entry->second;
}

// All of a frame that does not depend on the address.
const SourceFrame& DebugInfo::describe(const Die& function, const Unit& unit) {
  const Die origin = function.reference(DW_AT_abstract_origin);
  const auto [entry, is_new] = descriptions_.try_emplace(origin ? origin.key() : function.key());
  SourceFrame& frame = entry->second;
  if (!is_new) return frame;

  frame.language = language_of(function.declaration());
  if (frame.language == Language::unknown) frame.language = language_of(unit.entries);
  Name name = demangle(function.linkage_name());
  if (name.language != Language::unknown) {
    frame.function = std::move(name.text);
    frame.symbol = function.linkage_name();
  } else if (frame.language == Language::cpp) {
    frame.function = tidy_cpp_name(tree_.qualified_name(function));
  } else {
    frame.function = function.name();
  }
  frame.file = full_path(function.file(DW_AT_decl_file), unit);
  frame.function_line = function.number(DW_AT_decl_line).value_or(0);
  frame.is_standard = is_standard_function(frame.function, frame.file, frame.language);
  frame.is_implicit = is_implicit_member(function);
  return frame;
}

const LineTable& DebugInfo::kept_lines(Unit& unit) {
  if (unit.kept_lines) return *unit.kept_lines;
  const std::span<const uint8_t> section = file_.contents(".debug_line");
  const uint64_t start = std::min(unit.lines.number(DW_AT_stmt_list).value_or(UINT64_MAX), section.size());
  return unit.kept_lines.emplace(section.subspan(start), lowest_code_);
}

DebugInfo::Line DebugInfo::line_at(Unit& unit, uint64_t address) {
  // A discarded function may have no entry here. Beyond this length it is taken to have one.
  constexpr uint64_t kLongFunction = 1 << 20;
  Dwarf_Lines* rows = nullptr;
  size_t count = 0;
  Dwarf_Addr lowest = 0;
  if (address < std::max(unit.discarded_end, kLongFunction) &&
      dwarf_getsrclines(unit.lines.raw(), &rows, &count) == 0 &&
      dwarf_lineaddr(dwarf_onesrcline(rows, 0), &lowest) == 0 && lowest < lowest_code_) {
    const std::optional<LineTable::Row> row = kept_lines(unit).row_at(address);
    return {file_of_row(unit.lines, row), row ? static_cast<int>(row->line) : 0};
  }
  Dwarf_Line* row = dwarf_getsrc_die(unit.lines.raw(), address);
  Line line{dwarf_linesrc(row, nullptr, nullptr), 0};
  dwarf_lineno(row, &line.number);
  return line;
}

std::string DebugInfo::file_at_start_of(uint64_t function) {
  Unit* unit = find_unit(function);
  return unit != nullptr ? full_path(file_of_row(unit->lines, kept_lines(*unit).first_row_at(function)), *unit) : "";
}

std::vector<SourceFrame> DebugInfo::frames_at(uint64_t address) {
  const std::vector<Die> chain = functions_at(address);
  Unit* unit = find_unit(address);
  if (unit == nullptr) return {};

  auto [file, line] = line_at(*unit, address);
  std::vector<SourceFrame> frames(std::max<size_t>(chain.size(), 1));
  for (size_t index = 0; index < frames.size(); ++index) {
    const Die function = chain.empty() ? Die() : chain[chain.size() - 1 - index];
    SourceFrame& frame = frames[index];
    if (function) frame = describe(function, *unit);
    if (file != nullptr) frame.file = full_path(file, *unit);
    frame.line = line;
    // With line tables only, clang does not say where functions are defined.
    if (frame.function_line == 0) frame.is_standard = is_standard_function(frame.function, frame.file, frame.language);
    // A member's default initialiser is a line that somebody wrote.
    frame.is_implicit = frame.is_implicit && (frame.line == frame.function_line || frame.function_line == 0);
    frame.is_inlined = index + 1 < frames.size();
    file = function.file(DW_AT_call_file);
    line = static_cast<int>(function.number(DW_AT_call_line).value_or(0));
  }
  return frames;
}

}  // namespace heapmon::symbols
