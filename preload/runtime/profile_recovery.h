// The profile's file lies where anyone may move it, remove it or truncate it, and its disk may fill up. None of that
// may harm the program, and only a truncation destroys figures. Callers hold the command lock.
#pragma once

namespace heapmon {

// After a SIGBUS. A profile that can still be read moves into memory. A truncated one starts again, and says so.
void recover_from_file_failure();

// Whether the profile has left its path, or never had a chance to stay there.
bool is_profile_astray();
// Follows a profile whose folder was renamed, and writes out again one that has no name or no file. The threads must be
// held. Returns false if the figures are still only in this process.
bool bring_profile_home();

// After an ending whose exec failed: the command has replaced the file by its compact form, or removed it.
void reopen_finished_profile();

}  // namespace heapmon
