// The version that is loaded first.
#include "tests/program.h"

SITE(site_old_version)
