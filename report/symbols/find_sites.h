// Chooses each stack's site: its innermost frame that is the user's own.
//
// It needs only what a compact profile keeps, so a report can apply other rules than the run did, on any machine.
#pragma once

#include "report/model/profile.h"
#include "report/model/sites.h"

namespace heapmon {

SiteRules site_rules_of(const Settings& settings);

Sites find_sites(const Profile& profile, const SiteRules& rules);

}  // namespace heapmon
