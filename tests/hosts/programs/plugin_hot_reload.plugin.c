// A plugin whose file is deleted while it is in use.
#include "tests/program.h"

SITE(site_first_build)
