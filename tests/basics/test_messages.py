import subprocess
import sys

import pytest

IMPORT = "from gpm.basics.messages import log"
CONFIGURE = "logging.basicConfig()"


@pytest.mark.parametrize("steps", [[IMPORT], [IMPORT, CONFIGURE], [CONFIGURE, IMPORT]])
def test_a_message_appears_once_whenever_logging_is_configured(steps):
    program = "; ".join(["import logging", *steps, "log.warning('hello')"])
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stderr.count("hello") == 1
