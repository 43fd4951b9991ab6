"""The package leaves the process that hosts it as it found it."""

import platform
import subprocess
import sys

import pytest

IS_A_LARGE_BLOCK_MAPPED = """
import ctypes, markova
markova.Model(1, start=[1], transitions=[[1]], emissions={"family": "poisson", "rates": [1]}).score([1, 2])
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
size_field = ctypes.c_size_t.from_address(libc.malloc(6 << 20) - 8)
print(bool(size_field.value & 2))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="this reads glibc's flag for a mapped block")
def test_malloc_keeps_its_threshold():
    assert subprocess.check_output([sys.executable, "-c", IS_A_LARGE_BLOCK_MAPPED], text=True).strip() == "True"
