#include "report/symbols/inference/find_mistakes.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <vector>

#include "report/symbols/debug_info.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/container_types.h"
#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/inference/local_objects.h"
#include "report/symbols/inference/self_assignment.h"
#include "report/symbols/inference/time_limit.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

constexpr int64_t kFewestAllocations = 10;
constexpr size_t kMostSuspects = 200;
constexpr std::chrono::milliseconds kTimeForMistakes{250};
constexpr int kDeepestStreamBuffer = 8;  // Addresses from the allocator,
constexpr int kDeepestStream = 16;       // and to the function that declares the stream.

bool is_written_by_user(const Frame& frame) { return (frame.flags & (kFrameIsStandard | kFrameIsImplicit)) == 0; }

// The mistake that a call of this function may be.
Mistake suspicion_of(std::string_view function) {
  if (function == "regcomp") return Mistake::local_regex;
  const std::string plain = without_template_arguments(function);
  if (plain == "std::operator+") return Mistake::append_by_copy;
  if (plain.ends_with("regex::basic_regex") || plain == "re2::RE2::RE2") return Mistake::local_regex;
  return class_of_constructor(function).empty() ? Mistake::none : Mistake::copy_by_value;
}

// The class, if the function is its copy constructor.
Die copied_class(const Die& function) {
  const Die type = constructed_class(function);
  std::vector<Die> parameters;
  for (Die child = function.declaration().child(); child; child = child.sibling()) {
    if (child.tag() == DW_TAG_formal_parameter && !child.flag(DW_AT_artificial)) parameters.push_back(child.type());
  }
  const bool is_copy = parameters.size() == 1 && bare(parameters[0]).tag() == DW_TAG_reference_type &&
                       bare(pointee(parameters[0])).name() == type.name();
  return is_copy ? type : Die();
}

// The C++ library has its strings' constructors compiled in. Of those whose only parameter is a constant reference, the
// other takes an allocator and allocates nothing.
bool is_copy_of_string(std::string_view symbol) {
  const std::string_view stem = symbol.substr(0, symbol.find_last_not_of("0123456789_") + 1);
  return (stem.ends_with("C1ERKS") || stem.ends_with("C2ERKS")) &&
         class_of_constructor(demangle(symbol).text) == "std::string";
}

class MistakeSearch {
 public:
  MistakeSearch(Profile& profile, ProfileModules& modules) : profile_(profile), modules_(modules) {}

  void run() {
    list_calls();
    list_streams();
    std::ranges::stable_sort(suspects_, std::greater{}, &Suspect::allocations);
    suspects_.resize(std::min(suspects_.size(), kMostSuspects));
    TimeLimit limit(kTimeForMistakes);
    for (const Suspect& suspect : suspects_) {
      if (limit.is_reached()) break;
      examine(suspect);
    }
  }

 private:
  struct Suspect {
    Mistake mistake = Mistake::none;
    AddressId address = 0;
    size_t frame = 0;  // The caller, among the address's frames.
    NodeId node = 0;   // For a stream, a stack that fills it.
    int64_t allocations = 0;
  };
  struct Code {
    explicit Code(ModuleSymbols& module) : callees(module), paths(module, callees) {}
    Callees callees;
    EntryPaths paths;
  };

  [[nodiscard]] bool has_lines(const Address& address) const {
    return profile_.modules[address.module].symbols == Symbols::lines;
  }

  Mistake suspicion_of_callee(const Frame& callee) {
    const std::string_view name = profile_.strings[callee.function];
    if (is_written_by_user(callee) && !may_be_container_code(name) && !name.starts_with("re2::") && name != "regcomp")
      return Mistake::none;
    const auto [entry, is_new] = suspicions_.try_emplace(callee.function);
    if (is_new) entry->second = suspicion_of(name);
    return entry->second;
  }

  // Of the function that an address lies in, as seen by its caller.
  Mistake suspicion_at(const Address& address) {
    const auto frames = profile_.frames_of(address);
    // A string's constructor may have jumped to a helper, which has no name in the stripped library.
    const bool may_be_string = frames.empty() || profile_.strings[frames.back().function].starts_with("std::string::");
    if (may_be_string && is_runtime(profile_, profile_.modules[address.module])) return Mistake::copy_by_value;
    return frames.empty() ? Mistake::none : suspicion_of_callee(frames.back());
  }

  void list_calls() {
    std::vector<int64_t> beneath(profile_.nodes.size());
    for (const Row& row : profile_.rows) {
      if (row.kind == Kind::heap) beneath[row.node] = wrapping_sum(beneath[row.node], row.figures.allocations);
    }
    std::vector<int64_t> through(profile_.addresses.size());
    std::vector<AddressId> callee_of(profile_.addresses.size());
    for (size_t id = profile_.nodes.size() - 1; id > 0; --id) {
      const Node& node = profile_.nodes[id];
      beneath[node.parent] = wrapping_sum(beneath[node.parent], beneath[id]);
      through[node.address] = wrapping_sum(through[node.address], beneath[id]);
      callee_of[profile_.nodes[node.parent].address] = node.address;
    }
    for (AddressId id = 1; id < through.size(); ++id) {
      if (through[id] < kFewestAllocations || !has_lines(profile_.addresses[id])) continue;
      const auto frames = profile_.frames_of(profile_.addresses[id]);
      for (size_t index = callee_of[id] == 0 ? 1 : 0; index < frames.size(); ++index) {
        if (!is_written_by_user(frames[index])) continue;
        const Mistake mistake =
            index == 0 ? suspicion_at(profile_.addresses[callee_of[id]]) : suspicion_of_callee(frames[index - 1]);
        if (mistake != Mistake::none) suspects_.push_back({mistake, id, index, 0, through[id]});
      }
    }
  }

  void list_streams() {
    for (const Row& row : profile_.rows) {
      if (row.figures.frees() >= kFewestAllocations && fills_string_stream(profile_, row.node))
        suspects_.push_back(
            {.mistake = Mistake::local_stream, .node = row.node, .allocations = row.figures.allocations});
    }
  }

  // Outermost first. Empty if they are not the address's frames.
  std::vector<Die> functions_of(const Address& address) {
    DebugInfo* info = has_lines(address) ? modules_.of(address.module).debug_info() : nullptr;
    std::vector<Die> functions = info == nullptr ? std::vector<Die>{} : info->functions_at(address.offset - 1);
    if (functions.size() != address.frame_count) functions.clear();
    return functions;
  }

  void examine(const Suspect& suspect) {
    if (suspect.mistake == Mistake::local_stream) return mark_stream(suspect.node);
    const Address& address = profile_.addresses[suspect.address];
    Frame& frame = profile_.frames[address.first_frame + suspect.frame];
    if (frame.mistake == Mistake::none && (suspect.mistake == Mistake::local_regex || is_proven(suspect, frame)))
      frame.mistake = suspect.mistake;
  }

  // It corrects the frame's line where the proof shows the compiler's to be wrong.
  bool is_proven(const Suspect& suspect, Frame& frame) {
    const Address& address = profile_.addresses[suspect.address];
    const std::vector<Die> functions = functions_of(address);
    ModuleSymbols& module = modules_.of(address.module);
    if (functions.empty() || module.binary() == nullptr) return false;
    Code& code = code_.try_emplace(address.module, module).first->second;
    const size_t depth = functions.size() - 1 - suspect.frame;
    if (suspect.mistake == Mistake::append_by_copy) {
      // An inlined sum allocates at several addresses.
      const void* sum = suspect.frame == 0 ? &address : functions[depth + 1].key();
      const auto [entry, is_new] = assignment_lines_.try_emplace(sum);
      uint32_t& line = entry->second;
      if (is_new) line = line_of_self_assignment({address.offset, depth, frame.line}, module, code.callees, code.paths);
      if (line != 0) frame.line = line;
      return line != 0;
    }

    // A constructor's copies are mostly its members.
    if (constructed_class(functions[depth])) return false;
    const auto call = suspect.frame == 0 ? call_before(*module.binary(), address.offset) : std::nullopt;
    const Callee callee = call ? code.callees.of(*call) : Callee{};
    const Die constructor =
        suspect.frame == 0 ? module.debug_info()->function_at(callee.address) : functions[depth + 1];
    const std::string_view copied =
        is_copy_of_string(callee.symbol) ? "basic_string<char," : copied_class(constructor).name();
    return !copied.empty() && !declares_changeable(functions[depth], frame.line, copied);
  }

  // Marks the innermost frame that has a stream of its own.
  void mark_stream(NodeId node) {
    for (int depth = 0; node != 0 && depth < kDeepestStream; ++depth, node = profile_.nodes[node].parent) {
      const Address& address = profile_.addresses[profile_.nodes[node].address];
      const std::vector<Die> functions = functions_of(address);
      for (size_t index = 0; index < functions.size(); ++index) {
        Frame& frame = profile_.frames[address.first_frame + index];
        if (!is_written_by_user(frame)) continue;
        const uint32_t line = line_of_string_stream(functions.rbegin()[index], address.offset - 1, frame.line);
        if (line == 0) continue;
        frame.mistake = Mistake::local_stream;
        frame.stream_line = line;
        return;
      }
    }
  }

  Profile& profile_;
  ProfileModules& modules_;
  std::vector<Suspect> suspects_;
  std::unordered_map<StringId, Mistake> suspicions_;
  std::map<ModuleId, Code> code_;
  std::unordered_map<const void*, uint32_t> assignment_lines_;
};

}  // namespace

void find_mistakes(Profile& profile, ProfileModules& modules) {
  if (std::ranges::count(profile.modules, Symbols::lines, &Module::symbols) != 0) MistakeSearch(profile, modules).run();
}

bool fills_string_stream(const Profile& profile, NodeId node) {
  for (int depth = 0; node != 0 && depth < kDeepestStreamBuffer; ++depth, node = profile.nodes[node].parent) {
    for (const Frame& frame : profile.frames_of(profile.addresses[profile.nodes[node].address])) {
      const std::string_view function = profile.strings[frame.function];
      if (!function.starts_with("std::") && (frame.flags & kFrameIsStandard) == 0) return false;
      if (starts_with_any(function,
                          {"std::stringbuf::overflow", "std::stringbuf::basic_stringbuf",
                           "std::istringstream::basic_istringstream", "std::stringstream::basic_stringstream"})) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace heapmon::symbols
