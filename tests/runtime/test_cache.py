"""The disk cache saves work, and does no harm when it is broken."""

import os
import sys

import pytest

from pycl_net.runtime import cache

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")


def compiled_files(folder):
    """Our entries and any that PoCL has left, with the time at which each was written."""
    patterns = "*.entry", "*.bc", "*.so"
    return {path: path.stat().st_mtime_ns for each in patterns for path in folder.rglob(each)}


def cut_short(paths):
    assert paths
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)


def test_a_second_process_compiles_nothing(each_device, run_python, tmp_path):
    code = f"count_to_four(Device({each_device.record.number}))"
    assert run_python(code).stderr == ""
    before = compiled_files(tmp_path)
    assert len(before) >= 3  # the proof, its program and ours
    run_python(code)
    assert compiled_files(tmp_path) == before


def test_damaged_entries_are_made_again(each_device, run_python, tmp_path):
    code = f"count_to_four(Device({each_device.record.number}))"
    run_python(code)
    cut_short(compiled_files(tmp_path))
    damaged = compiled_files(tmp_path)
    run_python(code)
    assert not damaged.items() & compiled_files(tmp_path).items()


def test_an_unwritable_cache_does_no_harm(each_device, run_python, tmp_path):
    # A file in the folder's place stops root too, which permissions would not.
    (tmp_path / "cache").touch()
    (tmp_path / "temporary").mkdir()
    code = f"count_to_four(Device({each_device.record.number}))"
    run_python(code, TMPDIR=str(tmp_path / "temporary"))
    assert not list((tmp_path / "temporary").glob("pycl-net-*"))


def test_the_oldest_entries_make_room(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    for age, key in enumerate("abc"):
        cache.store(key, key.encode())
        os.utime(cache._path(key), (age, age))
    assert [cache.load(key) for key in "abc"] == [None, b"b", b"c"]
