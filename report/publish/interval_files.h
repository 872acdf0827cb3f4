// Appends an interval to PREFIX.intervals.csv, and to PREFIX.scopes.csv if the program has scopes. A full file is
// rotated; see rotation.h.
//
// Each interval is reported by a new run of the command. Between runs, the reading that ended the last interval is
// kept in a hidden compact profile beside the others; it also saves looking up the same symbols again.
#pragma once

#include <optional>
#include <string>

#include "report/model/table.h"

namespace heapmon {

class IntervalFiles {
 public:
  // Gives `profile` the symbols of the last interval, if there was one.
  IntervalFiles(std::string prefix, Profile& profile, unsigned mode);

  void append(const Report& report, const View& view) const;
  void append_last(const Report& report, const View& view) const;
  void remove_state() const;

 private:
  void append_rows(const Report& report, const View& view) const;

  std::string prefix_;
  unsigned mode_;
  std::optional<Profile> earlier_;
};

}  // namespace heapmon
