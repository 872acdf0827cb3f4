// The one list of verbs, in the order of the help.
#include "report/cli/verb.h"

namespace heapmon::cli {

// Each is defined in the file of its name.
Verb attach_verb();
Verb check_verb();
Verb complete_verb();
Verb control_verb();
Verb diff_verb();
Verb internal_verb();
Verb manual_verb();
Verb report_verb();
Verb run_verb();
Verb snapshot_verb();
Verb threads_verb();
Verb top_verb();

std::vector<Verb> all_verbs() {
  return {
      // One line a verb.
      run_verb(),      report_verb(),  diff_verb(),   check_verb(),    top_verb(),    control_verb(),
      snapshot_verb(), threads_verb(), attach_verb(), internal_verb(), manual_verb(), complete_verb(),
  };
}

}  // namespace heapmon::cli
