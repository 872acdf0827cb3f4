// What is known of a module when its symbols are wanted, and where its files may be looked for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heapmon::symbols {

// A file is taken for the module only if it has this build id or, when there is none, this size and time.
struct ModuleIdentity {
  std::string path;      // Absolute, as the process saw it.
  std::string build_id;  // Lower-case hexadecimal; empty if there is none.
  uint64_t file_size = 0;
  uint64_t modified_ns = 0;  // With no build id and both of these 0, the file at `path` is taken on trust.
  uint64_t inode = 0;
  // A finished profile was named from the binary, and only better debug information is wanted. That may have been put
  // beside the profile, but it is not worth a search of the libraries' folders.
  bool was_found = false;
};

struct SearchOptions {
  // A process that may still have the module mapped, or 0. Through it a deleted or replaced file is found, and one
  // in another mount namespace. A pid that has been reused does no harm: every candidate is checked.
  int pid = 0;
  bool debuginfod = false;                // Ask the servers in DEBUGINFOD_URLS for what this machine lacks.
  std::string root{};                     // The root of the process's file system, if it is held open: /proc/self/fd/7.
  std::string program{};                  // The path of the process's executable.
  std::vector<std::string> held_files{};  // Binaries of the process that are held open: /proc/self/fd/8.
  std::vector<std::string> folders{};     // Searched at any depth, by build id.
  std::string profile_folder{};           // Its own files are searched for a binary that is found nowhere else.
  std::string start_folder{};             // The process's.
};

struct ModuleSearch {
  ModuleIdentity identity;
  SearchOptions options;
};

}  // namespace heapmon::symbols
