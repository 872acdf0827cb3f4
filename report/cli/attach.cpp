#include "report/attach/attach.h"

#include <memory>

#include "report/cli/setting_options.h"
#include "report/cli/verb.h"
#include "report/live/profile_of_pid.h"
#include "report/support/log.h"

namespace heapmon::cli {

Verb attach_verb() {
  const auto request = std::make_shared<AttachRequest>();
  Verb verb;
  verb.name = "attach";
  verb.summary = "Profile a process that started without heapmon";
  verb.description =
      "Loads the library into the process and records until Ctrl-C, the duration or the process's end. Then it takes "
      "the hooks out and writes the usual reports, which cover only that window. A process that was started with "
      "HEAPMON_COLLECT=0 is resumed and paused again instead, without ptrace.";
  verb.options = {
      {"PID", "PID", "A process that you may trace",
       [request](const std::string& value) { request->pid = parse_pid(value); }, Arity::required},
      milliseconds_option("-d,--duration", "Detach after this long; by default, or with 0, at Ctrl-C",
                          [request](uint64_t time) {
                            request->duration = time == 0 ? std::nullopt : std::optional(trace::duration_of(time));
                          }),
      milliseconds_option("--timeout", "How long to look for a safe point; 5 s by default",
                          [request](uint64_t time) { request->injection.limit = trace::duration_of(time); }),
      flag_option("--ignore-seccomp", "Attach although a seccomp filter may kill the process for it",
                  request->injection.ignore_seccomp),
      flag_option("--allow-short-transfer",
                  "Attach although a blocked write or recv will return early, as after Ctrl-Z",
                  request->injection.allow_short_transfer),
  };
  add_setting_options(verb, {"collect", "follow", "leaks", "suppressions", "watch"});
  verb.examples = {
      {"heapmon attach 4121", "Profile until Ctrl-C"},
      {"heapmon attach 4121 --duration 30s --output slow-leak", "Write slow-leak.csv after half a minute"},
      {"sudo heapmon attach $(pidof nginx -s) --sample 512k --interval 1m", "Watch a server at little cost"},
  };
  verb.run = [request] {
    Settings& settings = request->settings = checked_settings();
    if (settings.leaks) log::warn("HEAPMON_LEAKS is ignored: the scan must know every block since the process began");
    settings.collect = true;
    settings.follow = settings.leaks = false;
    attach_and_report(*request);
    return 0;
  };
  return verb;
}

}  // namespace heapmon::cli
