"""Stored machine code is used again only while it is right."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import landclass
from landclass.classifiers import simd

HELPER = """
from landclass._util.jit import inlined
@inlined
def shifted(value):
    return value + 0
"""
LOOP = """
import numpy as np
import helper
from settings import GAIN
from simd import WIDTH, add, splat, store
from landclass._util.jit import compiled
@compiled
def loop(out):
    store(out, 0, add(splat(5.0), splat(2.0)))
    return helper.shifted(out[0]) * GAIN
value = loop(np.zeros(WIDTH, np.float32))
print(int(value), "stored" if loop.stats.cache_hits else "compiled")
"""


def test_edits_to_other_files_and_another_processor_are_noticed(tmp_path):
    shutil.copy(simd.__file__, tmp_path)
    for name, text in {"helper": HELPER, "loop": LOOP, "settings": "GAIN = 1"}.items():
        (tmp_path / f"{name}.py").write_text(text)

    def run(**variables):
        variables["PYTHONPATH"] = str(Path(landclass.__file__).parents[1])
        command = [sys.executable, "-B", tmp_path / "loop.py"]
        return subprocess.check_output(command, env=os.environ | variables, text=True).strip()

    def edit(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    assert run() == "7 compiled"
    assert run() == "7 stored"
    assert run(NUMBA_CPU_FEATURES="") == "7 compiled"
    edit("simd.py", "builder.fadd", "builder.fmul")
    assert run() == "10 compiled"
    edit("helper.py", "+ 0", "+ 1")
    assert run() == "11 compiled"
    edit("settings.py", "1", "2")
    assert run() == "22 compiled"
