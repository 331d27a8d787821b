"""Settings for generated input. A run is the same every time; FUZZ_TIMES=100 makes it a hundred times as long."""

import os
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis.configuration import set_hypothesis_home_dir

TIMES = int(os.environ.get("FUZZ_TIMES", "1"))

set_hypothesis_home_dir(Path(tempfile.gettempdir()) / f"toprung-hypothesis-{os.getuid()}")


def examples(count, **more):
    always = {"derandomize": True, "database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count * TIMES, **always | more)
