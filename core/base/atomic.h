// Atomic access to plain fields. The library's structures live in zeroed or file-backed mappings and are never
// constructed, so they hold plain integers rather than std::atomic.
//
// A relaxed access needs no comment if its value stands alone: a statistic, a hint, or a flag that leads to no other
// data. Every other ordering has its reason beside it. A read-modify-write is sequentially consistent unless its name
// says otherwise.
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

// For two threads that each write one word and then read the other's: if both writes are read-modify-writes, at least
// one thread sees the other's. An acquiring load does not promise that.
template <class T>
[[gnu::always_inline]] inline T load_sequential(const T& field) {
  T value;
  __atomic_load(&field, &value, __ATOMIC_SEQ_CST);
  return value;
}

// Returns the value before.
template <class T>
T fetch_add(T& field, std::type_identity_t<T> amount) {
  return __atomic_fetch_add(&field, amount, __ATOMIC_SEQ_CST);
}

template <class T>
void add_relaxed(T& field, std::type_identity_t<T> amount) {
  __atomic_fetch_add(&field, amount, __ATOMIC_RELAXED);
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

// Keeps the compiler from moving memory accesses across this point: a signal or a kill may arrive here. Another
// processor may still see them in any order.
[[gnu::always_inline]] inline void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// The same, and other processors see no later store before an earlier one. It takes no instruction on x86-64.
[[gnu::always_inline]] inline void order_stores() {
  std::atomic_thread_fence(std::memory_order_release);
  keep_order();
}

// For a word that warns a live profile's reader of the changes that follow. A release only holds back what precedes it.
template <class T>
[[gnu::always_inline]] inline void store_in_order(T& field, std::type_identity_t<T> value) {
  store_release(field, value);
  order_stores();
}

}  // namespace heapmon
