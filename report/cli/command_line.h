// Parses the command line against the verbs. The only user of CLI11.
#pragma once

namespace heapmon::cli {

// Runs the verb that is named, or prints the help or the version. Returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace heapmon::cli
