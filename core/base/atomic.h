// Atomic access to plain fields. The library's structures live in zeroed or file-backed mappings and are never
// constructed, so they hold plain integers rather than std::atomic.
#pragma once

#include <atomic>
#include <type_traits>

namespace heapmon {

template <class T>
[[gnu::always_inline]] inline T load_relaxed(const T& field) {
  T value;
  __atomic_load(&field, &value, __ATOMIC_RELAXED);
  return value;
}

template <class T>
[[gnu::always_inline]] inline T load_acquire(const T& field) {
  T value;
  __atomic_load(&field, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store_relaxed(T& field, std::type_identity_t<T> value) {
  __atomic_store(&field, &value, __ATOMIC_RELAXED);
}

template <class T>
[[gnu::always_inline]] inline void store_release(T& field, std::type_identity_t<T> value) {
  __atomic_store(&field, &value, __ATOMIC_RELEASE);
}

// Returns the value before.
template <class T>
T fetch_add(T& field, std::type_identity_t<T> amount) {
  return __atomic_fetch_add(&field, amount, __ATOMIC_ACQ_REL);
}

template <class T>
T exchange(T& field, std::type_identity_t<T> value) {
  return std::atomic_ref(field).exchange(value);
}

// On failure `expected` receives the value found.
template <class T>
bool compare_exchange(T& field, T& expected, std::type_identity_t<T> desired) {
  return std::atomic_ref(field).compare_exchange_strong(expected, desired);
}

// Keeps the compiler from moving memory accesses across this point: a signal or a kill may arrive here.
[[gnu::always_inline]] inline void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace heapmon
