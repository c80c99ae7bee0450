import sys

import pytest

from tests.support.command import run

SCRIPT = """
import signal
from engines.stopping import stop_request

signal.signal(signal.SIGHUP, signal.{handler})
with stop_request() as should_stop:
    signal.raise_signal(signal.SIGHUP)
    print(should_stop())
"""


@pytest.mark.parametrize(("handler", "expected"), [("SIG_DFL", "True"), ("SIG_IGN", "False")])
def test_sighup_requests_a_stop_unless_it_is_ignored(handler, expected):
    assert run(sys.executable, "-c", SCRIPT.format(handler=handler)).stdout.strip() == expected
