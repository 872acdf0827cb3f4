"""Set-up for every integration test. The helpers are in harness.py."""
import resource

import pytest

pytest.register_assert_rewrite("harness")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
