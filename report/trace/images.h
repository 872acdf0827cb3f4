// The executable and libraries of another process: their symbols, and its threads' stacks, by elfutils.
//
// A module's file is used only if it starts with the bytes that are in memory. Otherwise, as after an upgrade of the
// C library, the module is read from the process itself. No debug information is opened.
#pragma once

#include <elf.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/format/thread_sample.h"
#include "report/symbols/module_identity.h"
#include "report/trace/process_view.h"

struct Dwfl;
struct Dwfl_Module;

namespace heapmon::trace {

struct Image {
  std::string path;  // [vdso] for the kernel's.
  uint64_t start = 0, end = 0;
  uint64_t bias = 0;
  uint64_t first_mapping_end = 0;
  std::vector<Elf64_Phdr> segments;
  Dwfl_Module* module = nullptr;
};

struct Function {
  std::string_view name;
  uint64_t start, size;
};

struct RawFrame {
  uint64_t address;    // Within the instruction that runs, or the call.
  const Image* image;  // Null in generated code.
  bool is_interrupted_by_signal;
  uint64_t stack_pointer;
};

struct RawStack {
  std::vector<RawFrame> frames;  // Innermost first.
  bool is_whole = false;         // The unwind data said that the last frame is the outermost.
};

class Images {
 public:
  explicit Images(const ProcessView& target);
  Images(const Images&) = delete;
  Images& operator=(const Images&) = delete;
  ~Images();

  [[nodiscard]] const std::deque<Image>& all() const { return images_; }
  [[nodiscard]] const Image* at(uint64_t address) const;
  [[nodiscard]] RawStack unwind(const format::SampledRegisters& registers, size_t max_frames);

 private:
  friend struct Callbacks;

  const ProcessView& target_;
  std::deque<Image> images_;
  Dwfl* dwfl_;
  format::SampledRegisters registers_{};
};

bool is_c_library(const Image& image);
bool is_part_of_c_library(const Image& image);  // It, or an old glibc's libpthread, libdl or librt.
symbols::ModuleIdentity identity_of(const Image& image);
std::vector<Function> exported_functions(const Image& image);
std::string_view function_name_at(const Image& image, uint64_t address);  // Mangled. Empty if it has none.
std::optional<uint64_t> dynamic_value(const ProcessView& target, const Image& image, int64_t tag);

// What the loader has stored for the image's relocations of the wanted types.
std::vector<uint64_t> bound_addresses(const ProcessView& target, const Image& image, bool (*is_wanted)(uint64_t type));

// Unused bytes between the end of the image's code and the end of that page.
std::optional<uint64_t> room_for_code(const Image& image, size_t size);

// Where the unwind rule for an address starts to apply: in a function that uses no stack, the function's start.
std::optional<uint64_t> start_of_unwind_rule(const Image& image, uint64_t address);
// The same, if that rule finds the frame base from the frame pointer.
std::optional<uint64_t> start_of_frame_pointer_rule(const Image& image, uint64_t address);
// How far above the stack pointer the caller's frame pointer is kept there, if the rule tells.
std::optional<int64_t> place_of_saved_frame_pointer(const Image& image, uint64_t address);

}  // namespace heapmon::trace
