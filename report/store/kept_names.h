// Reads and writes the names that a watcher keeps in a mapped profile: see core/format/names_room.h.
#pragma once

#include <string>

#include "report/model/profile.h"
#include "report/store/profile_file.h"

namespace heapmon {

// For Profile::kept_names. Empty if no slot is whole.
std::string read_kept_names(const ProfileFile& file);

// The modules and addresses in them. Names that are damaged count as none.
Profile kept_names_of(const Profile& profile);

// False if they are too many for a slot. A profile without the room is left as it is.
bool keep_names(int descriptor, const std::string& path, const Profile& names);

}  // namespace heapmon
