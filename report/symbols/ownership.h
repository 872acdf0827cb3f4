// Tells the code that the user wrote from that of the libraries which they use.
//
// A line inside a hash table is the same for all of a program's tables, and the user cannot change it. No binary says
// who wrote it, so this goes by where its files lie, compared with the program's own. It uses only what a profile
// stores, so the answer is the same on every machine, and also holds for profiles of earlier releases.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "report/model/profile.h"

namespace heapmon::symbols {

class Ownership {
 public:
  explicit Ownership(const Profile& profile);

  // False for a stripped program of the system's, such as an interpreter: the user wrote none of it.
  [[nodiscard]] bool has_own_program() const { return has_own_program_; }

  [[nodiscard]] bool is_library(ModuleId module) const { return is_library_[module]; }
  bool is_library(ModuleId module, const Frame& frame);
  [[nodiscard]] bool is_library_file(std::string_view file) const;

 private:
  [[nodiscard]] std::string_view installation(const Module& module) const;
  [[nodiscard]] bool is_own_program(const Module& program) const;
  [[nodiscard]] bool belongs_to(const Module& library, const Module& program) const;
  void find_own_sources();
  bool is_in_library_file(const Frame& frame);
  [[nodiscard]] bool is_apart_from(std::string_view file, std::string_view own_source) const;
  bool is_library_namespace(std::string_view scope);

  enum class Verdict : uint8_t { unknown, own, library };

  const Profile& profile_;
  std::vector<std::string_view> environments_;  // Prefixes that bring their own runtime, as conda's do.
  std::vector<std::string_view> own_sources_;   // One of each program's: that of `main`, if it is known.
  std::vector<bool> is_library_;                // By module.
  std::vector<Verdict> files_;                  // By name.
  std::optional<std::unordered_set<std::string_view>> library_namespaces_;
  bool has_own_program_ = false;
};

}  // namespace heapmon::symbols
