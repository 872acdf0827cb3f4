// What a path says about who wrote the file. A profile may be read on another machine, so only the text of the path
// counts, and no file is opened.
#pragma once

#include <string_view>

namespace heapmon::symbols {

inline constexpr std::string_view kSystemPrefix = "/usr";

// A file that is no project's own, wherever the project lies: a system header, one in a package manager's folder, or
// the output of a code generator.
bool is_foreign_source(std::string_view file);

// Whether `path` lies in a folder such as `third_party`. The project itself may lie beneath a folder of such a name, so
// one does not count if `own_path`, which is known to be the project's, is in the same package of it.
bool is_vendored(std::string_view path, std::string_view own_path);

// Whether a header lies in the `include` folder of an installation that is apart from the project.
bool is_installed_header(std::string_view file, std::string_view own_path);

// The prefix that a program or library is installed under, such as /opt/shop; empty if it is not installed.
std::string_view installation_of(std::string_view module_path);

// What comes before a module's `lib` or `bin` folder; empty if it has none.
std::string_view prefix_of(std::string_view module_path);

// A folder in which an interpreter keeps its packages' native code.
bool is_in_script_package(std::string_view module_path);

// A folder that the loader searches for any program, unlike /usr/lib/shop.
bool is_in_public_library_folder(std::string_view module_path);

}  // namespace heapmon::symbols
