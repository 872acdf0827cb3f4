#include "preload/bind/allocator_symbols.h"

#include <array>

#include "core/arch/instructions.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;

constexpr AllocatorFunction kNew{"", Effect::operator_new, "n"}, kAlignedNew{"", Effect::operator_new, "n-"};
constexpr AllocatorFunction kDelete{"", Effect::operator_delete, "p"};
constexpr AllocatorFunction kAlignedDelete{"", Effect::operator_delete, "p-"}, kConstructor{"", Effect::own_work};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool makes_copy(const AllocatorFunction& function) {
  return function.effect == Effect::copy_string || function.effect == Effect::copy_wide_string;
}

const AllocatorFunction& operator_named(std::string_view name) {
  const bool is_aligned = contains(name, "align_val_t"sv);
  if (name.starts_with("_Zn"sv)) return is_aligned ? kAlignedNew : kNew;
  return is_aligned ? kAlignedDelete : kDelete;
}

// The name alone says little: mspace_malloc takes a heap first. So it must be the same code as malloc, or a copy of
// that, or what malloc hands its argument to.
bool is_malloc_by_another_name(const ModuleSymbols& symbols, std::string_view prefix) {
  const std::optional<ProgramSymbol> plain = symbols.find(""sv, "malloc"sv), other = symbols.find(prefix, "malloc"sv);
  if (!plain || !other || !plain->is_function || !other->is_function) return false;
  const auto first_byte = [](const ProgramSymbol& symbol) {
    return *reinterpret_cast<const uint8_t*>(symbol.range.start);
  };
  if (plain->range.end - plain->range.start == other->range.end - other->range.start &&
      first_byte(*plain) == first_byte(*other))
    return true;
  const uintptr_t target = forwarded_to(reinterpret_cast<const uint8_t*>(plain->range.start));
  bool is_imported = false;
  LoadedObject(symbols.module()).for_each_import([&](std::string_view name, void** /*word*/) {
    is_imported |= name == other->name;
  });
  return target == other->range.start || (target != 0 && is_imported);
}

class FunctionFinder {
 public:
  FunctionFinder(const Allocator& allocator, const ModuleSymbols& symbols, FunctionVisitor visit, void* context)
      : allocator_(allocator), symbols_(symbols), prefix_(allocator.prefix.view()), visit_(visit), context_(context) {
    const std::optional<ProgramSymbol> own_free = symbols.find(prefix_, "free"sv);
    is_hidden_ = !own_free || own_free->is_local;
  }

  void offer_standard_functions() const {
    for (const AllocatorFunction& function : kStandardFunctions) {
      // glibc's copies get their blocks from whichever malloc comes first.
      if (allocator_.is_glibc() && makes_copy(function)) continue;
      if (!prefix_.empty()) offer_with_prefix(function);
      if (!allocator_.has_plain_names) continue;
      offer(symbols_.find(""sv, function.name), function, 0, makes_copy(function));
      offer(symbols_.find(kOldPrefix, function.name), function);
    }
  }

  void offer_own_functions(const KnownAllocator& known) const {
    for (const AllocatorFunction& function : known.functions) offer_with_prefix(function);
    if (!known.constructor.empty()) offer(symbols_.find(""sv, known.constructor), kConstructor);
  }

  void offer_operators() const {
    const std::string_view marker = allocator_.known != nullptr ? allocator_.known->operators_marker : ""sv;
    const bool has_marker = !marker.empty() && symbols_.find(""sv, marker);
    if (!allocator_.has_plain_names && !has_marker) return;
    const uintptr_t own_new = symbols_.address_of(prefix_, "new"sv);
    const bool are_its_own = has_marker || (own_new != 0 && own_new == symbols_.address_of(""sv, kOperatorNames[0]));
    for (const std::string_view name : kOperatorNames)
      offer(symbols_.find(""sv, name), operator_named(name), 0, !are_its_own);
  }

 private:
  void offer(const std::optional<ProgramSymbol>& symbol, const AllocatorFunction& function, uint8_t first_argument = 0,
             bool may_be_programs = false) const {
    // Unless the allocator was hidden as a whole, a local function of the same name is something else.
    if (!symbol || !symbol->is_function || (symbol->is_local && !is_hidden_ && &function != &kConstructor)) return;
    visit_({*symbol, &function, first_argument, may_be_programs && allocator_.is_in_program()}, context_);
  }

  void offer_with_prefix(const AllocatorFunction& function) const {
    offer(symbols_.find(prefix_, function.name), function);
    // mi_heap_new makes a heap.
    if (allocator_.known == nullptr || function.name == "new"sv) return;
    for (const std::string_view infix : allocator_.known->heap_infixes) {
      if (!infix.empty()) offer(symbols_.find(prefix_, function.name, infix), function, 1);
    }
  }

  const Allocator& allocator_;
  const ModuleSymbols& symbols_;
  std::string_view prefix_;
  FunctionVisitor visit_;
  void* context_;
  bool is_hidden_;
};

}  // namespace

std::optional<ProgramSymbol> ModuleSymbols::find(std::string_view prefix, std::string_view name,
                                                 std::string_view infix) const {
  FixedText<96> whole{};
  whole << prefix << infix << name;
  if (const ElfW(Sym)* exported = LoadedObject(module_).symbol(whole.view())) {
    return program_symbol(LoadedObject(module_).name_of(*exported), *exported, module_);
  }
  std::optional<ProgramSymbol> found;
  for (const ProgramSymbol& symbol : from_file_) {
    if (symbol.name == whole.view() && (!found || found->is_local)) found = symbol;
  }
  return found;
}

bool may_be_allocators(std::string_view name) {
  if (find_allocator([&](const KnownAllocator& row) { return is_internal_to(row, name); }) != nullptr) return true;
  if (name.starts_with("_ZN"sv) || name.starts_with("_R"sv)) return false;
  constexpr std::array kParts{"alloc"sv, "free"sv, "memalign"sv, "dup"sv, "realpath"sv, "mallctl"sv, "handleOOM"sv};
  return name.starts_with("_Zn"sv) || name.starts_with("_Zd"sv) ||
         std::ranges::any_of(kParts, [&](std::string_view part) { return contains(name, part); });
}

std::optional<std::string_view> prefix_of(const KnownAllocator& known, const ModuleSymbols& symbols) {
  // A marker alone may be a variable that the program sets for an allocator elsewhere.
  const auto has_functions = [&](std::string_view prefix) {
    return std::ranges::any_of(
        std::array{"malloc"sv, "mallocx"sv, "heap_malloc"sv, "zalloc"sv},
        [&](std::string_view name) { return symbols.find(prefix, name).value_or(ProgramSymbol{}).is_function; });
  };
  for (const AllocatorMarker& marker : known.markers) {
    const auto [prefix, name] = marker;
    const std::string_view fixed = marker.plain_prefix();
    if (!name.empty() && symbols.find(fixed, name) && has_functions(fixed)) return fixed;
    for (const ProgramSymbol& symbol : prefix == kAnyPrefix ? symbols.from_file() : std::span<const ProgramSymbol>()) {
      if (!symbol.name.ends_with(name)) continue;
      const std::string_view start(symbol.name.data(), symbol.name.size() - name.size());
      if (has_functions(start)) return start;
    }
  }
  return std::nullopt;
}

std::string_view guess_prefix(const link_map* module) {
  const ModuleSymbols symbols(module);
  for (const ElfW(Sym) & symbol : LoadedObject(module).symbols()) {
    std::string_view prefix = LoadedObject(module).name_of(symbol);
    if (symbol.st_shndx == SHN_UNDEF || !prefix.ends_with("malloc"sv)) continue;
    prefix.remove_suffix("malloc"sv.size());
    if (!prefix.empty() && prefix != kOldPrefix && symbols.find(prefix, "free"sv) &&
        is_malloc_by_another_name(symbols, prefix))
      return prefix;
  }
  return {};
}

void for_each_function(const Allocator& allocator, const ModuleSymbols& symbols, FunctionVisitor visit, void* context) {
  const FunctionFinder finder(allocator, symbols, visit, context);
  finder.offer_standard_functions();
  if (allocator.known != nullptr) finder.offer_own_functions(*allocator.known);
  if (!allocator.is_glibc()) finder.offer_operators();
}

}  // namespace heapmon
