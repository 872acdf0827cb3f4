// The text of --help.
#pragma once

#include <span>
#include <string>

#include "report/cli/verb.h"

namespace heapmon::cli {

std::string usage_of(const Verb& verb);  // heapmon report [OPTIONS] PROFILE...
std::string help_of(const Verb& verb);
std::string help_of(std::span<const Verb> verbs);

}  // namespace heapmon::cli
