// The one list of verbs, in the order of the help.
#include "report/cli/verb.h"

namespace heapmon::cli {

// Each is defined in the file of its name.
Verb internal_verb();
Verb report_verb();
Verb threads_verb();

std::vector<Verb> all_verbs() {
  return {
      // One line a verb.
      report_verb(),
      threads_verb(),
      internal_verb(),
  };
}

}  // namespace heapmon::cli
