// In a build without optimisation, dozens of the standard library's frames may lie between an allocation and its site,
// and they are compiled into the user's own modules. A fold must look past them, so this class tells them by their
// names in the modules' symbol tables. It only has to be roughly right: a frame that is wrongly taken for the library's
// makes a folded stack longer, and one that is missed uses up one of the frames that the stack keeps anyway.
//
// The thread that is folding calls, in a shield. It reads each module's file once.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>

#include "core/os/system.h"
#include "core/track/profile_file.h"
#include "core/unwind/code_map.h"

namespace heapmon {

class LibraryCode {
 public:
  // Looks at the loaded modules that are new since the last call.
  void learn(const ProfileFile& profile, const CodeMap& code, bool may_open_files);
  void forget(uint16_t module) { states_[module] = State::unread; }

  [[nodiscard]] bool contains(Place place) const {
    const State state = states_[place >> kPlaceOffsetBits];
    const size_t bit = bit_of(place - 1);
    return state == State::library || (state == State::mixed && (bits_[bit / 64] >> bit % 64 & 1) != 0);
  }

 private:
  enum class State : uint8_t { unread, users, mixed, library };

  // A bit stands for some bytes of code. The modules overlap only if they are very large.
  static constexpr size_t kBytesPerBit = 32, kBits = size_t{1} << 22;
  static size_t bit_of(Place place) {
    return ((place >> kPlaceOffsetBits) * kGoldenRatio + place / kBytesPerBit) % kBits;
  }

  void read_symbols(const OpenFile& file, uint16_t module);
  void mark_functions(const OpenFile& file, uint16_t module, const ElfW(Shdr) & symbols, const ElfW(Shdr) & names);

  std::array<State, size_t{1} << 16> states_;
  std::array<uint64_t, kBits / 64> bits_;
};

}  // namespace heapmon
