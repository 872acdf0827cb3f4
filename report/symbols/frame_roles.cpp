#include "report/symbols/frame_roles.h"

#include <algorithm>
#include <map>

#include "report/model/stack_text.h"
#include "report/support/text.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

// arena.h and arena.cc are one place.
std::string_view file_stem(const Profile& profile, const Frame* frame) {
  const std::string_view name = frame == nullptr ? "" : base_name(profile.strings[frame->file]);
  return name.substr(0, name.rfind('.'));
}

// A function with a caller or two usually serves one purpose, and its name says more than those lines would.
constexpr size_t kFewestCallers = 3;
constexpr size_t kFewestCallersOfArena = 2;
constexpr size_t kFewestCallingLines = 8;

// Without names, each address counts as a function.
struct Callers {
  std::set<uint64_t> functions, lines;

  void add(const StackCursor& caller) {
    const Frame* frame = caller.frame();
    functions.insert(frame == nullptr ? caller.address_id() : uint64_t{frame->function} << 32);
    lines.insert(frame == nullptr || frame->line == 0 ? caller.address_id()
                                                      : uint64_t{frame->file} << 32 | frame->line);
  }

  [[nodiscard]] bool are_many(uint8_t evidence) const {
    return functions.size() >= ((evidence & kFrameIsArena) != 0 ? kFewestCallersOfArena : kFewestCallers) ||
           lines.size() >= kFewestCallingLines;
  }
};

// What is both called an arena's and written like a wrapper is not the line that the user is after.
bool is_named_as_arena(std::string_view function) {
  const std::string name = lower_case(function);
  return name.starts_with("arena") || name.find("arena::") != std::string::npos;
}

}  // namespace

FrameRoles::FrameRoles(const Profile& profile, const SiteRules& rules)
    : profile_(profile),
      skip_(rules.skip),
      own_(rules.own),
      ownership_(profile),
      evidence_(profile),
      wrappers_(rules.wrappers),
      has_given_wrappers_(!rules.wrappers.empty()),
      frames_(profile.frames.size()),
      unnamed_(profile.addresses.size()),
      functions_(profile.strings.size()) {
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    const std::string_view path = profile.strings[profile.modules[id].path];
    Role role = ownership_.is_library(id) && !own_.matches_module(path) ? Role::library : Role::own;
    if (skip_.matches_module(path)) role = Role::wrapper;
    modules_.push_back(is_runtime(profile, profile.modules[id]) ? Role::runtime : role);
  }
  for (const Address& address : profile.addresses) {
    uint8_t evidence = evidence_.of(address, nullptr);
    for (const Frame& frame : profile.frames_of(address)) evidence |= evidence_.of(address, &frame);
    address_evidence_.push_back(evidence);
  }
  std::vector<NodeId> suspects;
  for (NodeId node = 1; node < profile.nodes.size(); ++node) {
    if (address_evidence_[profile.nodes[node].address] != 0) suspects.push_back(node);
  }
  find_wrappers_with_many_callers(suspects);
  find_entries_of_arenas(suspects);
}

FrameRoles::Traits FrameRoles::classify(const Address& address, const Frame* frame) {
  const Role module = modules_[address.module];
  if (address.mark != Mark::none || module == Role::runtime) return {Role::runtime};
  const uint8_t evidence = evidence_.of(address, frame);
  if (frame == nullptr) return {module, evidence};
  if ((frame->flags & (kFrameIsStandard | kFrameIsImplicit)) != 0) return {Role::runtime};

  const std::string_view name = profile_.strings[frame->function];
  const std::string_view file = profile_.strings[frame->file];
  Role& by_name = functions_[frame->function];
  if (by_name == Role::unknown) {
    const bool is_wrapper = skip_.matches_function(name) || (is_known_wrapper(name) && !own_.names_function(name));
    by_name = is_allocator_entry(name) ? Role::runtime : is_wrapper ? Role::wrapper : Role::own;
  }
  if (by_name != Role::own) return {.role = by_name, .evidence = evidence, .is_listed = true};
  if (module == Role::wrapper || skip_.matches_file(file)) return {Role::wrapper, evidence};
  if (own_.names_function(name)) return {.role = Role::own, .is_named_own = true};
  const bool is_claimed =
      !own_.empty() && (own_.matches_function(name) || own_.matches_file(file) ||
                        own_.matches_module(profile_.strings[profile_.modules[address.module].path]));
  return {is_claimed || !ownership_.is_library(address.module, *frame) ? Role::own : Role::library, evidence,
          name.ends_with("::allocate") || name.ends_with("::do_allocate")};
}

std::string FrameRoles::name_at(const StackCursor& cursor) const {
  const Frame* frame = cursor.frame();
  return frame == nullptr ? module_and_offset(profile_, cursor.address())
                          : std::string(profile_.strings[frame->function]);
}

StackCursor FrameRoles::caller_of(StackCursor cursor, bool is_final) {
  for (cursor.step_outward(); !cursor.is_done(); cursor.step_outward()) {
    const Traits& traits = traits_of(cursor);
    const bool may_be_site = (traits.role == Role::own || traits.role == Role::library) && !traits.is_allocate;
    if (may_be_site && (!is_final || traits.evidence == 0)) break;
  }
  return cursor;
}

// In a chain of wrappers the inner ones often have a single caller, so the final callers beyond the chain count too.
void FrameRoles::find_wrappers_with_many_callers(std::span<const NodeId> suspects) {
  std::map<std::string, Callers> direct_callers;
  std::map<std::string, Callers> final_callers;
  std::vector<bool> is_decided(profile_.addresses.size());
  for (const NodeId node : suspects) {
    if (is_decided[profile_.nodes[node].address]) continue;
    bool is_open = false;
    for (StackCursor cursor(profile_, node); cursor.node() == node; cursor.step_outward()) {
      const Traits& traits = traits_of(cursor);
      if (traits.evidence == 0) continue;
      const std::string name = name_at(cursor);
      if (is_named_as_arena(name)) wrappers_.insert(name);
      if (wrappers_.contains(name)) continue;
      is_open = true;
      const auto has_many = [&](Callers& callers, bool is_final) {
        const StackCursor caller = caller_of(cursor, is_final);
        if (!caller.is_done()) callers.add(caller);
        return callers.are_many(traits.evidence);
      };
      if (has_many(direct_callers[name], false) || has_many(final_callers[name], true)) wrappers_.insert(name);
    }
    is_decided[profile_.nodes[node].address] = !is_open;
  }
}

// An arena has several ways in, such as one for aligned blocks, and each may have a single caller.
void FrameRoles::find_entries_of_arenas(std::span<const NodeId> suspects) {
  std::set<std::pair<AddressId, AddressId>> seen;
  for (size_t left = suspects.size(); left > 0; --left) {
    const NodeId node = suspects[left - 1];
    const AddressId address = profile_.nodes[node].address;
    const AddressId caller = profile_.nodes[profile_.nodes[node].parent].address;
    if (((address_evidence_[address] | address_evidence_[caller]) & kFrameIsArena) == 0) continue;
    if (!seen.emplace(address, caller).second) continue;
    for (StackCursor cursor(profile_, node); cursor.node() == node;) {
      const StackCursor callee = cursor;
      cursor.step_outward();
      if (cursor.is_done() || (traits_of(cursor).evidence & kFrameIsArena) == 0) continue;
      const bool is_together = file_stem(profile_, cursor.frame()) == file_stem(profile_, callee.frame());
      if (is_together && !traits_of(callee).is_listed && wrappers_.contains(name_at(callee)))
        wrappers_.insert(name_at(cursor));
    }
  }
}

void FrameRoles::settle(const StackCursor& cursor, Traits& traits) const {
  traits.is_settled = true;
  const bool may_be_one = (traits.evidence != 0 || has_given_wrappers_) && !traits.is_named_own;
  if (may_be_one && traits.role != Role::runtime && wrappers_.contains(name_at(cursor))) traits.role = Role::wrapper;
}

// An arena that runs out calls a function for another chunk, which passes no size and returns no block. In a stripped
// module the helpers of a known wrapper have no names, so the frames just beneath it are taken to be those.
bool FrameRoles::is_helper(const StackCursor& start) {
  StackCursor cursor = start;
  bool is_unnamed = true;
  for (size_t depth = 0; depth < kDeepestHelper; ++depth) {
    is_unnamed = is_unnamed && cursor.frame() == nullptr;
    cursor.step_outward();
    const Address& address = cursor.address();
    if (cursor.is_done() || address.module != start.address().module) return false;
    if (is_unnamed && (address.calls_wrapper || (address.frame_count != 0 && traits_of(cursor).is_listed))) return true;
    // One that passes a size on for a wrapper needs no callers of its own.
    const bool passes_on = depth == 0 && traits_of(start).evidence != 0 && traits_of(cursor).evidence != 0;
    if (passes_on && !traits_of(cursor).is_listed && in_itself(cursor) == Role::wrapper) return true;
    const bool is_arena = (address_evidence_[cursor.address_id()] & kFrameIsArena) != 0 &&
                          (traits_of(cursor).evidence & kFrameIsArena) != 0 && in_itself(cursor) == Role::wrapper;
    if (is_arena) return file_stem(profile_, cursor.frame()) == file_stem(profile_, start.frame());
  }
  return false;
}

Role FrameRoles::of(const StackCursor& cursor) {
  const Role role = in_itself(cursor);
  if (role == Role::runtime || role == Role::wrapper) return role;
  const Traits& traits = traits_of(cursor);
  if (traits.is_named_own) return role;
  if (traits.is_allocate) {
    StackCursor caller = cursor;
    caller.step_outward();
    const Role its = caller.is_done() ? Role::own : in_itself(caller);
    if (its == Role::runtime || (its == Role::library && role == Role::own)) return Role::wrapper;
  }
  return is_helper(cursor) ? Role::wrapper : role;
}

}  // namespace heapmon::symbols
