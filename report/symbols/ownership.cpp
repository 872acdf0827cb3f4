#include "report/symbols/ownership.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "report/support/text.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/library_paths.h"

namespace heapmon::symbols {
namespace {

// The files of one package, or of one `make install`, are written together.
constexpr uint64_t kSameInstallationNs = uint64_t{3600} * 1'000'000'000;

// A header this long is a whole library in one file, not a few specialisations for the user's types.
constexpr uint32_t kAmalgamatedLines = 2000;

// Paths cannot tell where there is no debug information, or where a library was copied in among the user's files.
constexpr auto kCommonNamespaces = std::to_array<std::string_view>(
    {"absl", "boost", "Eigen", "fmt", "folly", "google", "nlohmann", "rapidjson", "spdlog", "tbb", "YAML"});

// `absl` of `absl::flat_hash_map<long, long>::reserve`; empty if the function has no scope.
std::string_view outer_scope(std::string_view function) {
  const size_t end = function.find_first_of(":<");
  return end == std::string_view::npos ? "" : function.substr(0, end);
}

bool is_common_namespace(std::string_view scope) {
  return std::ranges::find(kCommonNamespaces, scope) != kCommonNamespaces.end();
}

// Qt has no namespace, but its classes are named alike.
bool is_qt_template(std::string_view function, std::string_view scope) {
  const auto is_upper = [&](size_t at) { return std::isupper(static_cast<unsigned char>(scope[at])) != 0; };
  return scope.size() > 3 && scope[0] == 'Q' && function.find('<') != std::string_view::npos &&
         (scope.starts_with("QtPrivate") || (is_upper(1) && !is_upper(2)));
}

bool is_copied_library(std::string_view scope, std::string_view file, uint32_t line) {
  if (!is_common_namespace(scope)) return false;
  return line > kAmalgamatedLines || file.find('/' + std::string(scope) + '/') != std::string_view::npos;
}

// libsqlite3.so.0 for sqlite3, or libshop-core.so for shop.
bool is_named_after(std::string_view library, std::string_view program) {
  constexpr std::string_view kLib = "lib";
  const std::string_view stem = program.substr(0, program.find_first_of("-_."));
  return stem.size() > 2 && library.starts_with(kLib) && library.substr(kLib.size()).starts_with(stem);
}

}  // namespace

Ownership::Ownership(const Profile& profile) : profile_(profile), files_(profile.strings.size()) {
  std::vector<const Module*> programs;
  for (const Module& module : profile.modules) {
    const std::string_view prefix = prefix_of(profile.strings[module.path]);
    const std::string_view name = profile.strings[module.name];
    if (module.is_program) programs.push_back(&module);
    if (!prefix.empty() && (name.starts_with("libstdc++.") || name.starts_with("libgcc_s."))) {
      environments_.push_back(prefix);
    }
  }
  has_own_program_ = std::ranges::any_of(programs, [&](const Module* program) { return is_own_program(*program); });
  for (const Module& module : profile.modules) {
    const auto claims_it = [&](const Module* program) { return belongs_to(module, *program); };
    const std::string_view path = profile.strings[module.path];
    const bool is_own = module.is_program  ? is_own_program(module)
                        : programs.empty() ? installation(module).empty() && !is_in_script_package(path)
                                           : std::ranges::any_of(programs, claims_it);
    is_library_.push_back(!is_own);
  }
  find_own_sources();
}

std::string_view Ownership::installation(const Module& module) const {
  const std::string_view path = profile_.strings[module.path];
  if (const std::string_view prefix = installation_of(path); !prefix.empty()) return prefix;
  const auto found = std::ranges::find(environments_, prefix_of(path));
  return found == environments_.end() ? "" : *found;
}

bool Ownership::is_own_program(const Module& program) const {
  return installation(program) != kSystemPrefix || program.symbols == Symbols::lines ||
         program.symbols == Symbols::functions;
}

bool Ownership::belongs_to(const Module& library, const Module& program) const {
  const std::string_view path = profile_.strings[library.path];
  const std::string_view program_path = profile_.strings[program.path];
  // To pass over an extension module would only lead to the interpreter's loop.
  if (is_in_script_package(path)) return is_own_program(program);
  const std::string_view prefix = installation(library);
  if (prefix.empty()) return !is_vendored(path, program_path);
  if (prefix != kSystemPrefix && program_path.starts_with(std::string(prefix) + '/')) return true;
  if (installation(program).empty() || !is_own_program(program)) return false;
  const uint64_t apart =
      std::max(library.modified_ns, program.modified_ns) - std::min(library.modified_ns, program.modified_ns);
  return apart < kSameInstallationNs ||
         is_named_after(profile_.strings[library.name], profile_.strings[program.name]) ||
         (prefix == installation(program) && !is_in_public_library_folder(path));
}

void Ownership::find_own_sources() {
  std::string_view outermost;
  for (const Address& address : profile_.addresses) {
    if (address.frame_count == 0 || is_library_[address.module]) continue;
    const Frame& frame = profile_.frames_of(address).back();
    if (frame.file == 0 || (frame.flags & kFrameIsStandard) != 0) continue;
    const std::string_view function = profile_.strings[frame.function];
    const std::string_view file = profile_.strings[frame.file];
    const bool is_main = function == "main" || (frame.language == Language::rust && function.ends_with("::main"));
    // A test framework's header may define `main`.
    if ((!is_main && !outermost.empty()) || std::ranges::count(own_sources_, file) != 0 || is_foreign_source(file))
      continue;
    if (is_main) own_sources_.push_back(file);
    // Callers have their addresses before the functions that they call.
    if (outermost.empty()) outermost = file;
  }
  if (own_sources_.empty()) own_sources_.push_back(outermost);
}

bool Ownership::is_apart_from(std::string_view file, std::string_view own_source) const {
  const auto is_in = [&](std::string_view environment) {
    return file.starts_with(std::string(environment) + "/include/") && !own_source.starts_with(environment);
  };
  return is_vendored(file, own_source) || is_installed_header(file, own_source) ||
         std::ranges::any_of(environments_, is_in);
}

bool Ownership::is_library_file(std::string_view file) const {
  const auto is_apart = [&](std::string_view own_source) { return is_apart_from(file, own_source); };
  return is_foreign_source(file) || std::ranges::all_of(own_sources_, is_apart);
}

bool Ownership::is_in_library_file(const Frame& frame) {
  Verdict& verdict = files_[frame.file];
  if (verdict == Verdict::unknown)
    verdict = is_library_file(profile_.strings[frame.file]) ? Verdict::library : Verdict::own;
  return verdict == Verdict::library;
}

// A static library usually has no debug information, but the frames from its headers show whose namespace that is.
bool Ownership::is_library_namespace(std::string_view scope) {
  if (!library_namespaces_) {
    std::unordered_set<std::string_view> own;
    library_namespaces_.emplace();
    for (const Frame& frame : profile_.frames) {
      if (frame.file == 0 || frame.language != Language::cpp || (frame.flags & kFrameIsStandard) != 0) continue;
      (is_in_library_file(frame) ? *library_namespaces_ : own).insert(outer_scope(profile_.strings[frame.function]));
    }
    std::erase_if(*library_namespaces_, [&](std::string_view name) { return name.empty() || own.contains(name); });
  }
  return library_namespaces_->contains(scope);
}

bool Ownership::is_library(ModuleId module, const Frame& frame) {
  if (is_library_[module] || (frame.flags & kFrameIsStaticLibrary) != 0) return true;
  const std::string_view function = profile_.strings[frame.function];
  const std::string_view scope = outer_scope(function);
  if (frame.file != 0) {
    return is_in_library_file(frame) || is_copied_library(scope, profile_.strings[frame.file], frame.line);
  }
  return !scope.empty() &&
         (is_common_namespace(scope) || is_qt_template(function, scope) || is_library_namespace(scope));
}

}  // namespace heapmon::symbols
