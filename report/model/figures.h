// The figures of a row, a group of rows or a whole process. All of them add up.
//
// They are signed so that a difference of two profiles is Figures too; those read from a profile are never negative.
// With sampling they are estimates, already weighted.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/format/counters.h"

namespace heapmon {

// What a total of bytes is set to when it is too large to hold.
inline constexpr int64_t kCappedBytes = int64_t{1} << 60;

struct Figures {
  int64_t allocations = 0;
  int64_t total_bytes = 0;
  int64_t live_allocations = 0;
  int64_t live_bytes = 0;
  int64_t bytes_at_peak = 0;  // In a merged profile, those of the one process with the largest peak.
#define HEAPMON_MEMBER(counter, figure, place) int64_t figure = 0;
  HEAPMON_COUNTERS(HEAPMON_MEMBER)
#undef HEAPMON_MEMBER
  int64_t lifetime_ms = 0;         // Summed over the freed blocks.
  int64_t live_age_ms = 0;         // Summed over the live blocks, at the end.
  int64_t leaked_allocations = 0;  // Directly or not.
  int64_t leaked_bytes = 0;
  int64_t indirectly_leaked_allocations = 0;
  int64_t indirectly_leaked_bytes = 0;
  // Of the estimates of total_bytes, live_bytes and bytes_at_peak; 0 in exact mode.
  float total_variance = 0;
  float live_variance = 0;
  float peak_variance = 0;

  [[nodiscard]] int64_t frees() const { return allocations - live_allocations; }
  Figures& operator+=(const Figures& more);
  Figures& operator-=(const Figures& less);  // Variances still add.
  bool operator==(const Figures&) const = default;
};

struct FigurePlace {
  int64_t Figures::*field;
  size_t place;
};

// A figure's place gives its field number in the compact format, so it never changes.
#define HEAPMON_PLACE(counter, figure, place) FigurePlace{&Figures::figure, place},
inline constexpr std::array kFigurePlaces{FigurePlace{&Figures::allocations, 0},
                                          FigurePlace{&Figures::total_bytes, 1},
                                          FigurePlace{&Figures::live_allocations, 2},
                                          FigurePlace{&Figures::live_bytes, 3},
                                          FigurePlace{&Figures::bytes_at_peak, 4},
                                          FigurePlace{&Figures::lifetime_ms, 11},
                                          FigurePlace{&Figures::live_age_ms, 12},
                                          FigurePlace{&Figures::leaked_allocations, 13},
                                          FigurePlace{&Figures::leaked_bytes, 14},
                                          FigurePlace{&Figures::indirectly_leaked_allocations, 15},
                                          FigurePlace{&Figures::indirectly_leaked_bytes, 16},
                                          HEAPMON_COUNTERS(HEAPMON_PLACE)};
#undef HEAPMON_PLACE

inline constexpr auto kFigureFields = [] {
  std::array<int64_t Figures::*, kFigurePlaces.size()> fields{};
  for (const auto [field, place] : kFigurePlaces) {
    if (fields.at(place) != nullptr) throw "two figures have one place";
    fields[place] = field;
  }
  return fields;
}();
inline constexpr std::array kVarianceFields{&Figures::total_variance, &Figures::live_variance, &Figures::peak_variance};

// Wraps instead of overflowing, which a corrupt profile could ask for.
constexpr int64_t wrapping_sum(int64_t left, int64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) + static_cast<uint64_t>(right));
}
constexpr int64_t wrapping_difference(int64_t left, int64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) - static_cast<uint64_t>(right));
}

inline Figures& Figures::operator+=(const Figures& more) {
#pragma GCC unroll 32
  for (const auto field : kFigureFields) this->*field = wrapping_sum(this->*field, more.*field);
  for (const auto field : kVarianceFields) this->*field += more.*field;
  return *this;
}

inline Figures& Figures::operator-=(const Figures& less) {
  for (const auto field : kFigureFields) this->*field = wrapping_difference(this->*field, less.*field);
  for (const auto field : kVarianceFields) this->*field += less.*field;
  return *this;
}

// Half the width of an estimate's 95% confidence interval, in bytes.
inline int64_t margin_of_error(float variance) { return std::llround(1.96 * std::sqrt(static_cast<double>(variance))); }

}  // namespace heapmon
