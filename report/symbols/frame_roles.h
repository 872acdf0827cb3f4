// The part that a frame plays when a site is chosen. It follows from who wrote the function, from whether that is a
// wrapper, and from HEAPMON_SKIP and HEAPMON_OWN, which overrule both.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "report/model/profile.h"
#include "report/model/sites.h"
#include "report/model/stack_cursor.h"
#include "report/symbols/globs.h"
#include "report/symbols/ownership.h"
#include "report/symbols/wrapper_evidence.h"

namespace heapmon::symbols {

enum class Role : uint8_t {
  unknown,
  own,
  library,  // A site only if the stack has no frame of the user's.
  wrapper,  // Never a site, but worth naming as `via`.
  runtime,  // The allocator, a standard library, or a member that the compiler wrote.
};

class FrameRoles {
 public:
  FrameRoles(const Profile& profile, const SiteRules& rules);

  // The frame's callers matter too: an arena's helper is the arena's, and a container's allocator is the container's.
  Role of(const StackCursor& cursor);

  // Whether no frame of the module is the user's, so that a run of them can be crossed in one step.
  [[nodiscard]] bool has_no_own_frame(ModuleId module) const {
    return modules_[module] != Role::own && (own_.empty() || modules_[module] != Role::library);
  }
  [[nodiscard]] bool has_own_program() const { return ownership_.has_own_program(); }

  // The functions that count as wrappers because of evidence.
  [[nodiscard]] const std::set<std::string>& wrappers() const { return wrappers_; }

 private:
  struct Traits {
    Role role = Role::unknown;
    uint8_t evidence = 0;       // kFramePassesSize and kFrameIsArena.
    bool is_allocate = false;   // It has the name of a container's allocator.
    bool is_listed = false;     // An allocator's entry, or a wrapper by its name.
    bool is_named_own = false;  // HEAPMON_OWN names it in full, so it is no wrapper.
    bool is_settled = false;    // `role` takes account of `wrappers_`.
  };

  Traits& traits_of(const StackCursor& cursor) {
    const Frame* frame = cursor.frame();
    Traits& traits = frame == nullptr ? unnamed_[cursor.address_id()] : frames_[frame - profile_.frames.data()];
    if (traits.role == Role::unknown) traits = classify(cursor.address(), frame);
    return traits;
  }

  // Without regard to its callers.
  Role in_itself(const StackCursor& cursor) {
    Traits& traits = traits_of(cursor);
    if (!traits.is_settled) settle(cursor, traits);
    return traits.role;
  }

  Traits classify(const Address& address, const Frame* frame);
  void settle(const StackCursor& cursor, Traits& traits) const;
  [[nodiscard]] std::string name_at(const StackCursor& cursor) const;
  StackCursor caller_of(StackCursor cursor, bool is_final);
  void find_wrappers_with_many_callers(std::span<const NodeId> suspects);
  void find_entries_of_arenas(std::span<const NodeId> suspects);
  bool is_helper(const StackCursor& start);

  const Profile& profile_;
  GlobList skip_, own_;
  Ownership ownership_;
  WrapperEvidence evidence_;
  std::set<std::string> wrappers_;
  bool has_given_wrappers_;
  std::vector<Role> modules_;
  std::vector<Traits> frames_;             // As in the profile.
  std::vector<Traits> unnamed_;            // By address.
  std::vector<Role> functions_;            // By name: `own` stands for no verdict from the name alone.
  std::vector<uint8_t> address_evidence_;  // Of all its frames.
};

}  // namespace heapmon::symbols
