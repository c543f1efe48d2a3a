"""Other tests again on Oclgrind, a simulator that finds races and accesses out of bounds, which PoCL forgives."""

import glob
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DRIVERS = glob.glob("/usr/lib*/oclgrind/liboclgrind-rt-icd.so")
FINDING = re.compile(r"^.*(data race|Invalid (read|write)|divergence|OCLGRIND FATAL|Unaligned).*(\n.*){0,12}", re.M)
TESTS = [
    "test_fusion.py",
    "test_pixels.py::test_channels_are_mixed_in_place",
    "test_pixels.py::test_columns_are_taken_from_near_and_far",
    "test_pixels.py::test_a_table_for_every_level",
    "test_structure.py::test_a_product",
    "test_structure.py::test_concat_and_take",
    "test_faults.py::test_an_index_out_of_range_is_an_error",
    "test_faults.py::test_stale_memory_is_never_read",
    "test_random_graphs.py::test_a_few_graphs",
]


@pytest.mark.skipif(not DRIVERS, reason="Oclgrind is not installed")
@pytest.mark.parametrize("schedule", ["simd", "gpu"])
def test_no_race_and_no_access_out_of_bounds(schedule, tmp_path):
    (tmp_path / "oclgrind.icd").write_text(DRIVERS[0])
    # Its optimiser makes instructions that it then cannot run.
    settings = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable", "WEFT_SHARE_MEMORY": "0"}
    environment = os.environ | settings | {"OCL_ICD_VENDORS": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-s", "-k", schedule, *TESTS]
    done = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True)
    finding = FINDING.search(done.stderr)
    assert not finding, finding[0]
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout
