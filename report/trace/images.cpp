#include "report/trace/images.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <set>
#include <utility>

#include "core/arch/processor.h"
#include "core/arch/registers.h"
#include "core/host/libc_files.h"
#include "report/support/descriptor.h"
#include "report/support/proc.h"
#include "report/support/text.h"

namespace heapmon::trace {
namespace {

constexpr pid_t kAnyThread = 1;  // elfutils wants an id, and only hands it back.
uint64_t page_below(uint64_t address) { return address & ~(page_bytes() - 1); }
uint64_t page_above(uint64_t address) { return page_below(address + page_bytes() - 1); }

std::vector<Mapping> mappings_of(const ProcessView& target) {
  std::vector<Mapping> mappings;
  for (Mapping& mapping : parse_maps(target.maps())) {
    if (mapping.path.ends_with(MapsLine::kDeleted))
      mapping.path.resize(mapping.path.size() - MapsLine::kDeleted.size());
    if (mapping.path.starts_with('/') || mapping.path == "[vdso]") mappings.push_back(std::move(mapping));
  }
  return mappings;
}

bool is_code(const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0; }

// A module starts here if its code is where its headers say. A program may also map a library as plain data.
std::optional<Image> image_at(const ProcessView& target, const Mapping& first, const std::vector<Mapping>& mappings) {
  const auto header = target.read<Elf64_Ehdr>(first.start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  Image image{.path = first.path, .start = first.start, .first_mapping_end = first.end, .segments = {}};
  image.segments.resize(header->e_phnum);
  if (!target.read_bytes(first.start + header->e_phoff, image.segments.data(), header->e_phnum * sizeof(Elf64_Phdr))) {
    return std::nullopt;
  }
  for (const Elf64_Phdr& segment : image.segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (image.end == 0) image.bias = first.start - page_below(segment.p_vaddr);
    image.end = page_above(image.bias + segment.p_vaddr + segment.p_memsz);
  }
  const auto code = std::ranges::find_if(image.segments, is_code);
  if (code == image.segments.end()) return std::nullopt;
  const uint64_t address = image.bias + code->p_vaddr;
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  const bool is_loaded = found != mappings.end() && found->start <= address && found->is_executable &&
                         found->path == first.path && found->offset + (address - found->start) == code->p_offset;
  return is_loaded ? std::optional(std::move(image)) : std::nullopt;
}

Descriptor open_if_same(const std::string& path, const ProcessView& target, const Image& image) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return Descriptor();
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 1024> on_disk{};  // The headers and the build id.
  const bool is_same = pread(file.get(), on_disk.data(), on_disk.size(), 0) > 0 &&
                       target.read<decltype(on_disk)>(image.start) == on_disk;
  return is_same ? std::move(file) : Descriptor();
}

template <typename Value>
std::vector<Value> read_array(const ProcessView& target, uint64_t address, uint64_t bytes) {
  constexpr uint64_t kMaxBytes = uint64_t{16} << 20;
  std::vector<Value> values(std::min(bytes, kMaxBytes) / sizeof(Value));
  if (!target.read_bytes(address, values.data(), values.size() * sizeof(Value))) values.clear();
  return values;
}

// The kernel's module is mapped whole.
Descriptor copy_of_vdso(const ProcessView& target, const Image& image) {
  const auto bytes = read_array<char>(target, image.start, image.first_mapping_end - image.start);
  Descriptor file(memfd_create("vdso", MFD_CLOEXEC));
  return !bytes.empty() && write(file.get(), bytes.data(), bytes.size()) > 0 ? std::move(file) : Descriptor();
}

struct UnwindRule {
  uint64_t start;
  bool uses_frame_pointer, is_outermost;
  std::optional<int64_t> frame_pointer_place;
};

std::optional<UnwindRule> unwind_rule_at(const Image& image, uint64_t address) {
  Dwarf_Addr bias = 0;
  Dwarf_Frame* rule = nullptr;
  Dwarf_CFI* table = dwfl_module_eh_cfi(image.module, &bias);
  if (table == nullptr || dwarf_cfi_addrframe(table, address - bias, &rule) != 0) return std::nullopt;
  Dwarf_Addr start = 0;
  dwarf_frame_info(rule, &start, nullptr, nullptr);
  Dwarf_Op* base = nullptr;
  size_t steps = 0;
  const bool has_base = dwarf_frame_cfa(rule, &base, &steps) == 0 && steps == 1 && base->atom == DW_OP_bregx;
  const bool uses_frame_pointer = has_base && base->number == kFramePointer;
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* caller = nullptr;
  const bool is_outermost =
      dwarf_frame_register(rule, kReturnAddress, room.data(), &caller, &steps) == 0 && steps == 0 && caller != nullptr;
  std::optional<int64_t> frame_pointer_place;
  if (has_base && base->number == kStackPointer &&
      dwarf_frame_register(rule, kFramePointer, room.data(), &caller, &steps) == 0 && steps == 2 &&
      caller[1].atom == DW_OP_plus_uconst) {
    frame_pointer_place = base->number2 + caller[1].number;
  }
  std::free(rule);
  return UnwindRule{start + bias, uses_frame_pointer, is_outermost, frame_pointer_place};
}

// If that is where a signal's handler returns to and elfutils cannot tell, the registers that the signal interrupted.
std::optional<format::SampledRegisters> step_over_signal(const ProcessView& target, uint64_t address,
                                                         uint64_t stack_pointer) {
  if (kIsSignalReturnDescribed) return std::nullopt;
  // Another signal, or the tracer, may have come between its two instructions.
  const auto code = target.read<std::array<uint32_t, 3>>(address - sizeof(uint32_t));
  if (!code || !(is_signal_return((*code)[0], (*code)[1]) || is_signal_return((*code)[1], (*code)[2])))
    return std::nullopt;
  const auto saved = target.read<heapmon::Registers>(stack_pointer + place_in_signal_frame(0));
  return saved ? std::optional(format::SampledRegisters{*saved, UINT64_MAX}) : std::nullopt;
}

}  // namespace

struct Callbacks {
  static int find_elf(Dwfl_Module* module, void** user, const char* /*name*/, Dwarf_Addr base, char** file_name,
                      Elf** elf) {
    const Images& images = *static_cast<Images*>(*user);
    const ProcessView& target = images.target_;
    const Image& image = *images.at(base);
    if (image.path == "[vdso]") return copy_of_vdso(target, image).release();
    for (const std::string& path : {target.path("root") + image.path, image.path,
                                    target.path(fmt::format("map_files/{:x}-{:x}", base, image.first_mapping_end))}) {
      if (Descriptor file = open_if_same(path, target, image)) return file.release();
    }
    // By this name elfutils reads any module from memory.
    const std::string in_memory = fmt::format("[vdso: {}]", target.live_thread());
    return dwfl_linux_proc_find_elf(module, user, in_memory.c_str(), base, file_name, elf);
  }

  static int no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) {
    return -1;
  }
  static pid_t no_next_thread(Dwfl*, void*, void**) { return 0; }

  static bool get_thread(Dwfl*, pid_t, void* images, void** thread) {
    *thread = images;
    return true;
  }
  static bool read_word(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* images) {
    if (!static_cast<Images*>(images)->target_.read_bytes(address, word, sizeof *word)) return false;
    // elfutils before 0.192 does not know signed return addresses. No word that it reads has those bits otherwise.
    *word = without_signature(*word);
    return true;
  }
  static bool set_registers(Dwfl_Thread* thread, void* images) {
    const format::SampledRegisters& registers = static_cast<Images*>(images)->registers_;
    for (int number = 0; number < std::ssize(registers.values); ++number) {
      const Dwarf_Word value = without_signature(registers.values[number]);
      if (registers.has(number)) dwfl_thread_state_registers(thread, number, 1, &value);
    }
    dwfl_thread_state_register_pc(thread, registers.values[kProgramCounter]);
    return true;
  }

  static constexpr Dwfl_Callbacks kModules{find_elf, no_debug_file, nullptr, nullptr};
  static constexpr Dwfl_Thread_Callbacks kThreads{no_next_thread, get_thread, read_word,
                                                  set_registers,  nullptr,    nullptr};
};

Images::Images(const ProcessView& target) : target_(target), dwfl_(dwfl_begin(&Callbacks::kModules)) {
  const std::vector<Mapping> mappings = mappings_of(target);
  std::set<std::string_view> with_code;  // Others are not read: they may be devices.
  for (const Mapping& mapping : mappings) {
    if (mapping.is_executable) with_code.insert(mapping.path);
  }
  for (const Mapping& mapping : mappings) {
    if (mapping.offset != 0 || !with_code.contains(mapping.path) || at(mapping.start) != nullptr) continue;
    std::optional<Image> image = image_at(target, mapping, mappings);
    if (!image) continue;
    image->module = dwfl_report_module(dwfl_, image->path.c_str(), image->start, image->end);
    void** user = nullptr;
    if (dwfl_module_info(image->module, &user, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr) {
      continue;
    }
    *user = this;
    images_.push_back(std::move(*image));
  }
  dwfl_report_end(dwfl_, nullptr, nullptr);
  dwfl_attach_state(dwfl_, nullptr, kAnyThread, &Callbacks::kThreads, this);
}

Images::~Images() { dwfl_end(dwfl_); }

const Image* Images::at(uint64_t address) const {
  const auto found = std::ranges::upper_bound(images_, address, {}, &Image::end);
  return found != images_.end() && found->start <= address ? &*found : nullptr;
}

RawStack Images::unwind(const format::SampledRegisters& registers, size_t max_frames) {
  struct Walk {
    const Images& images;
    size_t max_frames;
    RawStack stack;
    std::optional<format::SampledRegisters> interrupted;  // The walk starts again from these.
  } walk{*this, max_frames, {}, registers};
  const auto visit = [](Dwfl_Frame* frame, void* context) -> int {
    auto& [images, limit, stack, interrupted] = *static_cast<Walk*>(context);
    Dwarf_Addr address = 0;
    bool is_exact = false;
    if (stack.frames.size() == limit || !dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
    Dwarf_Word stack_pointer = 0;
    dwfl_frame_reg(frame, kStackPointer, &stack_pointer);
    interrupted = step_over_signal(images.target_, address, stack_pointer);
    if (!is_exact && !interrupted) --address;
    stack.frames.push_back({address, images.at(address), is_exact && !stack.frames.empty(), stack_pointer});
    return interrupted ? DWARF_CB_ABORT : DWARF_CB_OK;
  };
  bool has_ended = false;
  while (walk.interrupted) {
    registers_ = *std::exchange(walk.interrupted, std::nullopt);
    has_ended = dwfl_getthread_frames(dwfl_, kAnyThread, visit, &walk) == 0;
  }
  RawStack& stack = walk.stack;
  if (const uint64_t address = registers.values[kProgramCounter]; stack.frames.empty()) {
    stack.frames.push_back({address, at(address), false, registers.values[kStackPointer]});
  }
  const RawFrame& last = stack.frames.back();
  // elfutils also ends without complaint where it cannot read a return address.
  const auto rule = has_ended && last.image != nullptr ? unwind_rule_at(*last.image, last.address) : std::nullopt;
  stack.is_whole = rule && rule->is_outermost;
  return std::move(stack);
}

bool is_c_library(const Image& image) { return is_glibc_file(base_name(image.path), "libc"); }

bool is_part_of_c_library(const Image& image) { return is_libc_file(base_name(image.path)); }

symbols::ModuleIdentity identity_of(const Image& image) {
  Dwarf_Addr unused = 0;
  dwfl_module_getelf(image.module, &unused);
  const unsigned char* bits = nullptr;
  const int size = std::max(dwfl_module_build_id(image.module, &bits, &unused), 0);
  return {.path = image.path, .build_id = hexadecimal({bits, static_cast<size_t>(size)})};
}

std::vector<Function> exported_functions(const Image& image) {
  std::vector<Function> functions;
  const int count = dwfl_module_getsymtab(image.module);
  for (int index = std::max(dwfl_module_getsymtab_first_global(image.module), 1); index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr unused = 0;
    const char* name = dwfl_module_getsym_info(image.module, index, &symbol, &unused, nullptr, nullptr, nullptr);
    if (name == nullptr || symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    const std::string_view versioned = name;
    functions.push_back({versioned.substr(0, versioned.find('@')), image.bias + symbol.st_value, symbol.st_size});
  }
  return functions;
}

std::string_view function_name_at(const Image& image, uint64_t address) {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(image.module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return name != nullptr && offset < symbol.st_size ? name : "";
}

std::optional<uint64_t> dynamic_value(const ProcessView& target, const Image& image, int64_t tag) {
  const auto segment = std::ranges::find(image.segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (segment == image.segments.end()) return std::nullopt;
  const auto entries = read_array<Elf64_Dyn>(target, image.bias + segment->p_vaddr, segment->p_memsz);
  const auto entry = std::ranges::find(entries, tag, &Elf64_Dyn::d_tag);
  return entry == entries.end() ? std::nullopt : std::optional(entry->d_un.d_val);
}

std::vector<uint64_t> bound_addresses(const ProcessView& target, const Image& image, bool (*is_wanted)(uint64_t type)) {
  std::vector<uint64_t> starts;
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& relocation : read_array<Elf64_Rela>(target, dynamic_value(target, image, table).value_or(0),
                                                               dynamic_value(target, image, size).value_or(0))) {
      if (!is_wanted(ELF64_R_TYPE(relocation.r_info))) continue;
      if (const auto start = target.read<uint64_t>(image.bias + relocation.r_offset)) starts.push_back(*start);
    }
  }
  return starts;
}

std::optional<uint64_t> room_for_code(const Image& image, size_t size) {
  for (const Elf64_Phdr& code : image.segments) {
    const uint64_t used = code.p_vaddr + code.p_memsz;
    const uint64_t room = page_above(used) - size;
    const auto shares_the_page = [&](const Elf64_Phdr& other) {
      return other.p_type == PT_LOAD && other.p_vaddr >= used && other.p_vaddr < page_above(used);
    };
    if (is_code(code) && room >= used && std::ranges::none_of(image.segments, shares_the_page)) {
      return image.bias + room;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> start_of_unwind_rule(const Image& image, uint64_t address) {
  const auto rule = unwind_rule_at(image, address);
  return rule ? std::optional(rule->start) : std::nullopt;
}

std::optional<int64_t> place_of_saved_frame_pointer(const Image& image, uint64_t address) {
  const auto rule = unwind_rule_at(image, address);
  return rule ? rule->frame_pointer_place : std::nullopt;
}

std::optional<uint64_t> start_of_frame_pointer_rule(const Image& image, uint64_t address) {
  const auto rule = unwind_rule_at(image, address);
  return rule && rule->uses_frame_pointer ? std::optional(rule->start) : std::nullopt;
}

}  // namespace heapmon::trace
