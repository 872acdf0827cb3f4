// The upgrade, with other names at the same offsets.
#include "tests/program.h"

SITE(site_new_version)
