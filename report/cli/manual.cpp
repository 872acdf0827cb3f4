// The manual page, made from the verbs and the table of settings when the command is built.
#include <fmt/core.h>

#include "core/format/settings.h"
#include "report/cli/help.h"
#include "report/cli/verb.h"
#include "report/run/build_facts.h"
#include "report/support/output.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

constexpr std::string_view kIntroduction = R"(.SH NAME
heapmon \- heap profiler: every allocation, charged to your own line of code
.SH SYNOPSIS
.nf
\fBLD_PRELOAD=libheapmon.so\fR \fIPROGRAM\fR...
)";

constexpr std::string_view kDescription = R"(.fi
.SH DESCRIPTION
The library records each allocation of an unmodified program, with its whole stack.
At exit it writes the files listed under FILES, and prints a summary on standard error.
The command runs programs under the library, reads their profiles, and watches them while they run.
.PP
Bytes are the bytes requested.
\fILive\fR means not yet freed; \fIleaked\fR is said only of blocks that a scan found unreachable.
A \fIsite\fR is the innermost line on a stack that is not in the allocator, a standard library or a wrapper.
A \fIPROFILE\fR is a .heapmon file, a folder of them, or the pid of a process under heapmon.
.SH COMMANDS
)";

constexpr std::string_view kEnvironment = R"(.SH ENVIRONMENT
Values may be in any letter case, and empty means unset.
A SIZE is written 65536, 64k, 64KiB or 1.5MB (k and KiB are 1024, kB is 1000);
a TIME 10 (seconds), 500ms or 2m; a BOOL 1, true, yes or on, or their opposites.
)";

constexpr std::string_view kEnding = R"(.TP
.B NO_COLOR
If set, there is no colour.
.SH FILES
.TP
.IB PREFIX .csv
One row a site.
.TP
.IB PREFIX .stacks.csv
One row a stack.
.TP
.IB PREFIX .intervals.csv
With an interval, one row a site and interval.
.TP
.IB PREFIX .heapmon
The profile, readable while the program runs and however it ended.
.SH EXIT STATUS
0 when done, 1 if a budget was exceeded, 2 for bad usage or unreadable input.
\fBheapmon run\fR ends as the program did.
.SH SEE ALSO
.BR ld.so (8),
.BR malloc (3),
and the docs folder that comes with heapmon.
)";

// Keeps roff from reading text as requests, and from changing the characters that a shell needs.
std::string roff(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += "\\&";
    switch (c) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      case '~':
        escaped += "\\(ti";
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

void write_option(const Option& option, Output& out) {
  std::string names = option.names;
  if (const size_t comma = names.find(','); comma != std::string::npos) names.insert(comma + 1, 1, ' ');
  out << fmt::format(".TP\n\\fB{}\\fR", roff(names));
  if (option.arity == Arity::toggle) {
    out << fmt::format("[=\\fI{}\\fR]", roff(option.value_name));
  } else if (names.starts_with('-') && option.arity != Arity::flag) {
    out << fmt::format(" \\fI{}\\fR", roff(option.value_name));
  }
  out << '\n' << roff(option.help) << '\n';
  if (!option.choices.empty()) out << roff(fmt::format("[{}]\n", join(option.choices, ", ")));
}

void write_verb(const Verb& verb, Output& out) {
  out << fmt::format(".SS {}\n{}.\n", roff(usage_of(verb)), roff(verb.summary));
  if (!verb.description.empty()) out << roff(verb.description) << '\n';
  for (const Option& option : verb.options) write_option(option, out);
  if (!verb.examples.empty()) out << ".PP\nExamples:\n";
  for (const Example& example : verb.examples) {
    out << fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(example.command), roff(example.purpose));
  }
}

void write_manual(Output& out) {
  std::vector<Verb> verbs = all_verbs();
  std::erase_if(verbs, [](const Verb& verb) { return verb.is_hidden; });
  out << fmt::format(".TH HEAPMON 1 \"\" \"heapmon {}\"\n.nh\n.ad l\n", kVersion) << kIntroduction;
  for (const Verb& verb : verbs) out << roff(usage_of(verb)) << '\n';
  out << kDescription;
  for (const Verb& verb : verbs) write_verb(verb, out);
  out << kEnvironment;
  for (const SettingSpec& spec : setting_specs()) {
    out << fmt::format(".TP\n\\fB{}\\fR=\\fI{}\\fR\n{}.\n", spec.variable, spec.value_name, roff(spec.help));
    if (!spec.default_text.empty()) out << fmt::format("The default is {}.\n", roff(spec.default_text));
  }
  out << kEnding;
}

}  // namespace

Verb manual_verb() {
  const auto run = [] {
    write_result("-", write_manual);
    return 0;
  };
  return {"manual", "Print the manual page's source", "", {}, {}, run, true};
}

}  // namespace heapmon::cli
