// A growing array in a mapping of its own, for code that may not call malloc. It is not thread-safe.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/os/own_mapping.h"
#include "core/os/system.h"

namespace heapmon {

// Has no destructor, so it can be static: see ScratchVector for one that has.
template <typename T>
class LastingVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  constexpr LastingVector() = default;
  LastingVector(const LastingVector&) = delete;
  LastingVector& operator=(const LastingVector&) = delete;

  [[nodiscard]] size_t mapped_bytes() const { return bytes_; }

  // On failure nothing changes, and has_failed() holds from then on.
  bool reserve(size_t count) {
    if (count * sizeof(T) <= bytes_) return true;
    const size_t bytes = round_up(std::max(count * sizeof(T), 2 * bytes_), kUnit);
    const long place = map_private(bytes);
    if (place < 0) {
      has_failed_ = true;
      return false;
    }
    // Not mremap, which a sandbox may forbid.
    std::copy_n(data_, size_, reinterpret_cast<T*>(place));
    // In this order, a child that another thread forks meanwhile has elements that it can read.
    T* const old = std::exchange(data_, reinterpret_cast<T*>(place));
    const size_t old_bytes = std::exchange(bytes_, bytes);
    if (old != nullptr) system_call(SYS_munmap, old, old_bytes);
    return true;
  }

  bool push_back(T element) {
    if (!reserve(size_ + 1)) return false;
    data_[size_++] = element;
    return true;
  }
  T pop_back() { return data_[--size_]; }
  void clear() { size_ = 0; }

  void release() {
    if (data_ != nullptr) system_call(SYS_munmap, data_, bytes_);
    forget();
  }

  // Drops the mapping without touching it.
  void forget() {
    data_ = nullptr;
    size_ = bytes_ = 0;
  }

  T& operator[](size_t index) const { return data_[index]; }
  [[nodiscard]] T* begin() const { return data_; }
  [[nodiscard]] T* end() const { return data_ + size_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] uintptr_t mapping_start() const { return reinterpret_cast<uintptr_t>(data_); }
  [[nodiscard]] uintptr_t mapping_end() const { return mapping_start() + bytes_; }

 private:
  static constexpr size_t kUnit = 64 * 1024;

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t bytes_ = 0;
  bool has_failed_ = false;
};

template <typename T>
class ScratchVector : public LastingVector<T> {
 public:
  ~ScratchVector() { this->release(); }
};

}  // namespace heapmon
