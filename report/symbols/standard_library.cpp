#include "report/symbols/standard_library.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "core/host/allocators.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

using Texts = std::initializer_list<std::string_view>;
constexpr size_t kNowhere = std::string_view::npos;

bool contains_any(std::string_view text, Texts parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != kNowhere; });
}

bool is_digit_at(std::string_view text, size_t at) {
  return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
}

bool is_c_or_cpp_library_file(std::string_view file) {
  constexpr std::string_view kVersioned = "/c++/";
  const size_t folder = file.find(kVersioned);
  if (folder != kNowhere && is_digit_at(file, folder + kVersioned.size())) return true;
  if (file.starts_with("/usr/include/") && contains_any(file, {"/bits/"})) return true;
  return contains_any(file,
                      {"/c++/v1/", "/libstdc++-v3/", "/libcxx/src/", "/libcxxabi/src/", "/lib/gcc/", "/lib/clang/"});
}

bool is_cpp_library_name(std::string_view function) {
  return starts_with_any(function, {"std::", "__gnu_cxx::", "__gnu_pbds::", "__gnu_debug::", "__cxxabiv1::", "__pstl::",
                                    "non-virtual thunk to std::", "virtual thunk to std::"});
}

// What programs define for their own types inside namespace std.
bool is_customisation(std::string_view function) {
  return starts_with_any(function, {"std::hash<", "std::less<", "std::equal_to<", "std::formatter<", "std::swap",
                                    "std::default_delete<", "std::operator", "std::to_string"});
}

bool is_rust_library_file(std::string_view file) {
  if (contains_any(file, {"/rustlib/src/", "/rust/deps/"})) return true;
  return contains_any(file, {"/rustc/", "/rustc-"}) && contains_any(file, {"/library/", "/vendor/", "/src/lib"});
}

bool is_rust_library_path(std::string_view path) {
  return starts_with_any(path, {"std::", "core::", "alloc::", "hashbrown::"});
}

// `<Type as Trait>::method` is the library's if neither is the user's.
bool is_rust_library_impl(std::string_view function) {
  if (!function.starts_with('<')) return false;
  const size_t as = function.find(" as ");
  std::string_view type = function.substr(0, as == kNowhere ? function.find(">::") : as);
  type.remove_prefix(std::min(type.find_first_not_of("<&*"), type.size()));
  if (type.starts_with("mut ")) type.remove_prefix(4);
  const bool is_library_type = is_rust_library_path(type) || type.starts_with('[') || type.find("::") == kNowhere;
  return is_library_type && (as == kNowhere || is_rust_library_path(function.substr(as + 4)));
}

// Start-up code and support routines that are linked into programs.
bool is_runtime_routine(std::string_view function) {
  return function == "_start" || starts_with_any(function, {"__cxa_", "__libc_", "_Unwind_", "__emutls_", "__gthread_",
                                                            "__rust_", "__rdl_", "__rg_", "__rustc::"});
}

}  // namespace

bool is_runtime_module(std::string_view name) {
  const std::string_view stem = name.substr(0, std::min(name.find(".so"), name.find('-')));
  // Of names with a dash, only versions: libc-2.31.so, but not libc-client.so.
  const bool is_whole = name.substr(stem.size()).starts_with(".so") || is_digit_at(name, stem.size() + 1);
  constexpr std::array<std::string_view, 15> kStems{"libc",      "libm",     "libdl",   "librt",       "libpthread",
                                                    "libresolv", "libutil",  "libanl",  "libstdc++",   "libc++",
                                                    "libc++abi", "libgcc_s", "libgomp", "libgfortran", "ld"};
  if (is_whole && std::ranges::find(kStems, stem) != kStems.end()) return true;
  return name.find(".so") != kNowhere && (starts_with_any(name, {"ld-linux", "linux-vdso", "libnss_", "libstd-"}) ||
                                          allocator_in_file(name) != nullptr);
}

bool is_standard_function(std::string_view function, std::string_view file, Language language) {
  if (is_runtime_routine(function)) return true;
  // What heapmon.h puts into a program is no more the user's. Without lines, only its names tell.
  if (file.empty() ? starts_with_any(function, {"heapmon_pool_", "heapmon_scope_"}) : file.ends_with("/heapmon.h"))
    return true;
  if (language == Language::rust) {
    return is_rust_library_path(function) ||
           (file.empty() ? is_rust_library_impl(function) : is_rust_library_file(file));
  }
  return is_c_or_cpp_library_file(file) ||
         (is_cpp_library_name(function) && (file.empty() || !is_customisation(function)));
}

}  // namespace heapmon::symbols
