#include "report/symbols/globs.h"

#include <fnmatch.h>

#include <algorithm>

#include "report/support/text.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

// A name such as `operator[]` is meant as it stands.
bool glob_matches(const std::string& glob, std::string_view text, int flags = 0) {
  return glob == text || fnmatch(glob.c_str(), std::string(text).c_str(), FNM_CASEFOLD | flags) == 0;
}

bool glob_matches_function(const std::string& glob, std::string_view function, std::string_view plain) {
  return glob_matches(glob, function) || glob_matches(glob, plain) || glob_matches(glob, unqualified(plain));
}

std::string as_path_glob(std::string_view glob) {
  if (glob.find_first_of("/.") == std::string_view::npos) return {};
  // The folder that it was typed in need not be the one that the program was built in.
  while (starts_with_any(glob, {"./", "../"})) glob.remove_prefix(glob.find('/') + 1);
  while (glob.ends_with('/')) glob.remove_suffix(1);
  return std::string(glob);
}

}  // namespace

GlobList::GlobList(std::string_view globs) {
  for (const std::string_view typed : split_list(globs)) {
    // Names here have no parameters, but one pasted from a debugger does.
    const bool has_parameters = typed.ends_with(')') && !typed.ends_with("operator()");
    const std::string_view function = has_parameters ? trimmed(typed.substr(0, typed.rfind('('))) : typed;
    if (!function.empty()) globs_.push_back({std::string(typed), std::string(function), as_path_glob(typed)});
  }
}

bool GlobList::matches_function(std::string_view function) const {
  if (globs_.empty()) return false;
  const std::string plain = without_template_arguments(function);
  return std::ranges::any_of(globs_,
                             [&](const Glob& glob) { return glob_matches_function(glob.function, function, plain); });
}

bool GlobList::names_function(std::string_view function) const {
  return std::ranges::any_of(globs_, [&](const Glob& glob) {
    return glob.function == function ||
           (glob.function.find('*') == std::string::npos &&
            glob_matches_function(glob.function, function, without_template_arguments(function)));
  });
}

bool GlobList::matches_file(std::string_view path) const {
  return std::ranges::any_of(globs_, [&](const Glob& glob) {
    if (glob.path.empty() || path.empty()) return false;
    // `*/third_party/*` is also meant for a relative path that starts with that folder.
    const std::string rooted = path.starts_with('/') ? std::string(path) : '/' + std::string(path);
    for (size_t start = 0;; start = rooted.find('/', start) + 1) {
      if (glob_matches(glob.path, std::string_view(rooted).substr(start), FNM_LEADING_DIR)) return true;
      if (rooted.find('/', start) == std::string::npos) return false;
    }
  });
}

bool GlobList::matches_module(std::string_view path) const {
  const std::string_view name = base_name(path);
  return matches_file(path) || std::ranges::any_of(globs_, [&](const Glob& glob) {
           if (glob.typed == "*") return true;
           // `libz.so` also stands for libz.so.1.
           return lower_case(glob.typed).starts_with("lib") && name.find(".so") != std::string_view::npos &&
                  (glob_matches(glob.typed, name) || glob_matches(glob.typed + ".*", name));
         });
}

std::vector<std::string> GlobList::unmatched_in(const Profile& profile) const {
  std::vector<std::string> unmatched;
  for (const Glob& glob : globs_) {
    const GlobList one(glob.typed);
    std::vector<bool> is_tried(profile.strings.size());
    const auto is_new = [&](StringId text) { return text != 0 && !is_tried[text] && (is_tried[text] = true); };
    const auto matches_frame = [&](const Frame& frame) {
      return (is_new(frame.function) && one.matches_function(profile.strings[frame.function])) ||
             (is_new(frame.file) && one.matches_file(profile.strings[frame.file]));
    };
    const auto is_module = [&](const Module& module) { return one.matches_module(profile.strings[module.path]); };
    if (std::ranges::none_of(profile.modules, is_module) && std::ranges::none_of(profile.frames, matches_frame)) {
      unmatched.push_back(glob.typed);
    }
  }
  return unmatched;
}

}  // namespace heapmon::symbols
