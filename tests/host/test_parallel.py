import subprocess
import sys
import threading

import pytest

from envgen.host.parallel import in_parallel


def test_the_items_run_at_once_and_keep_their_order():
    all_three = threading.Barrier(3, timeout=30)
    assert in_parallel(lambda item: (all_three.wait(), item * 2)[1], iter([0, 1, 2])) == [0, 2, 4]


def test_after_an_error_nothing_more_is_started():
    started = []
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda item: (started.append(item), 1 / item), [1, 0, 2], at_once=1)
    assert started == [1, 0]


def test_threads_can_look_for_uv_at_once():
    program = """
import sysconfig, time
fill = sysconfig._init_posix
sysconfig._init_posix = lambda table: (time.sleep(0.2), fill(table))
from envgen.host.parallel import in_parallel
from envgen.host.uv import uv_command
print(len(in_parallel(uv_command, "abc")))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "3\n"
