// The target's C library, and whether a thread may be made to call into it.
//
// The borrowed thread calls only pthread_create, which allocates and takes locks of the C library and the loader.
// So a thread is safe to borrow when no frame on its stack is in the allocator, the loader, a signal handler or a
// function that holds those locks. The C library is stripped and makes tail calls, so a frame in it that has no
// name may be the allocator: what cannot be shown to be safe is taken as unsafe, and the thread is tried again.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "report/trace/images.h"
#include "report/trace/processor.h"

namespace heapmon::trace {

// What keeps a thread from being borrowed.
enum class Hazard : uint8_t { none, loader, allocator, c_library, signal_handler, unknown_callers };

class CLibrary {
 public:
  // Null while the loader is still mapping it. Throws Error for a program that heapmon cannot be loaded into.
  static std::unique_ptr<CLibrary> find(const Target& target, const Images& images);
  // `parts` are libc and, if the process has it, libpthread. `allocating_program` is the executable if that defines
  // malloc, and otherwise null.
  CLibrary(const Target& target, const std::vector<const Image*>& parts, const Image& loader,
           const Image* allocating_program);

  [[nodiscard]] bool has_function(std::string_view name) const;
  [[nodiscard]] uint64_t function(std::string_view name) const;  // Throws Error if there is none.
  [[nodiscard]] const Image& image() const { return library_; }
  [[nodiscard]] const Image& loader() const { return loader_; }
  [[nodiscard]] Hazard hazard_of(const RawStack& stack, const std::optional<SystemCall>& call);

 private:
  [[nodiscard]] bool is_ours(const RawFrame& frame) const;
  [[nodiscard]] bool is_allocator(const Image& image);
  [[nodiscard]] bool is_string_function(const RawFrame& frame, const Image* caller);
  [[nodiscard]] bool is_safe_in_call(std::span<const RawFrame> frames, const SystemCall& call) const;
  [[nodiscard]] std::span<const Function> functions_at(uint64_t address) const;  // With its aliases.

  const Target& target_;
  const Image& library_;
  const Image& loader_;
  const Image* allocating_program_;
  bool has_known_allocator_ = false;  // In that program.
  std::vector<Function> functions_;   // By address.
  std::vector<uint64_t> string_functions_;
  std::map<const Image*, std::vector<uint64_t>> imports_;
  std::map<const Image*, bool> allocators_;
};

}  // namespace heapmon::trace
