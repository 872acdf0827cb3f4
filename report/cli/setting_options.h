// A flag for each setting, from the table that defines the variables.
#pragma once

#include <initializer_list>
#include <string_view>

#include "core/format/settings.h"
#include "report/cli/verb.h"

namespace heapmon::cli {

// Each flag checks its value and then sets its variable in this process's environment, which children inherit.
// `left_out` names flags without their dashes.
void add_setting_options(Verb& verb, std::initializer_list<std::string_view> left_out = {});

// From the environment, and so from the flags too. Throws Error for a bad value, an unknown name, or a suppression
// file that cannot be read.
Settings checked_settings();

}  // namespace heapmon::cli
