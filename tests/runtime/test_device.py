"""Buffers, copies, builds and launches on real devices."""

import gc
import logging
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pycl_net.errors import DeviceError
from pycl_net.runtime import Buffer, Device, UnfitError, build
from pycl_net.runtime.device import PROGRAMS_KEPT, _program

SOURCE = """
kernel void add(global float *x, float amount, int times) {
    x[get_global_id(0)] += amount * times * get_local_size(0);
}
kernel void scale(global float *x, float factor) { x[0] *= factor; }
kernel void dawdle(global volatile float *x, int rounds) {
    for (int i = 0; i < rounds; i++) x[i % 1024] += 1.0f;
}
"""


def upload(device, values):
    array = np.array(values, np.float32)
    buffer = device.allocate(array.nbytes)
    device.write(buffer, array)
    return buffer


def download(device, buffer):
    array = np.empty(buffer.size // 4, np.float32)
    device.read(buffer, array)
    return array.tolist()


def dawdle(device, buffer):
    device.build(SOURCE).launch("dawdle", [buffer, np.int32(300_000_000)], 1)()


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_new_buffers_are_zero(each_device, monkeypatch, as_on_a_gpu):
    if as_on_a_gpu:
        monkeypatch.setattr(Buffer, "_in_host_memory", Buffer._in_device_memory)
    for _ in range(3):  # later rounds are given the memory that earlier ones dirtied
        buffer = each_device.allocate(4000)
        assert download(each_device, buffer) == [0] * 1000
        each_device.write(buffer, np.ones(1000, np.float32))


def test_host_memory_is_page_aligned(each_device):
    assert each_device.allocate(100).handle.hostbuf.ctypes.data % 4096 == 0


def test_nothing_can_be_allocated_and_copied(each_device):
    buffer = each_device.allocate(0)
    each_device.write(buffer, np.empty(0)).wait()
    each_device.read(buffer, np.empty((0, 3))).wait()
    assert download(each_device, buffer) == [0]


def test_too_large_a_buffer_names_both_sizes(each_device):
    limit = each_device.limits.largest_buffer
    with pytest.raises(DeviceError, match=f"{limit + 1:,} bytes.*{limit:,} bytes"):
        each_device.allocate(limit + 1)


def test_copies_take_offsets_in_bytes(each_device):
    buffer = each_device.allocate(20)
    each_device.write(buffer, np.array([7, 8], np.float32), 8)
    assert download(each_device, buffer) == [0, 0, 7, 8, 0]
    part = np.empty(2, np.float32)
    each_device.read(buffer, part, 12)
    assert part.tolist() == [8, 0]


@pytest.mark.parametrize("direction", [Device.read, Device.write])
@pytest.mark.parametrize(
    ("array", "offset", "message"),
    [
        (np.zeros((2, 2), np.float32).T, 0, "contiguous"),
        (np.zeros(4, np.float32), 4, "outside"),
        (np.zeros(1, np.float32), -4, "outside"),
    ],
)
def test_bad_copies_are_refused(device, direction, array, offset, message):
    with pytest.raises(ValueError, match=message):
        direction(device, device.allocate(16), array, offset)


def test_copies_need_not_wait(each_device):
    buffer, result = each_device.allocate(4096), np.zeros(3, np.float32)
    dawdle(each_device, buffer)
    written = each_device.write(buffer, np.array([1, 2, 3], np.float32), wait=False)
    read = each_device.read(buffer, result, wait=False)
    assert not read.done
    read.wait()
    assert written.done
    assert read.done
    assert result.tolist() == [1, 2, 3]


def test_launches_keep_their_own_arguments(each_device):
    program = each_device.build(SOURCE)
    first, second = upload(each_device, [1, 2, 3]), upload(each_device, [10, 20])
    add_to_first = program.launch("add", [first, np.float32(0.5), np.int32(2)], 3)
    add_to_second = program.launch("add", [second, np.float32(5), np.int32(1)], 1)
    add_to_first()
    add_to_first.set(1, np.float32(50))
    add_to_first()
    add_to_second()
    assert download(each_device, first) == [102, 103, 104]
    assert download(each_device, second) == [15, 20]


def test_local_memory_beyond_intels_default(each_device):
    count = min(each_device.limits.local_memory, 2**19) // 4
    buffer = upload(each_device, range(count))
    source = f"""kernel void reverse(global float *x) {{
        local float scratch[{count}];
        for (int i = 0; i < {count}; i++) scratch[i] = x[i];
        for (int i = 0; i < {count}; i++) x[i] = scratch[{count} - 1 - i];
    }}"""
    each_device.build(source).launch("reverse", [buffer], 1)()
    assert download(each_device, buffer) == list(reversed(range(count)))
    if "Intel" in each_device.record.platform:
        assert each_device.limits.local_memory == 2**20


def test_a_missing_argument_is_refused_when_binding(device):
    with pytest.raises(ValueError, match="add takes 3 arguments, not 1"):
        device.build(SOURCE).launch("add", [device.allocate(4)], 1)


def test_denormals_are_zero(each_device):
    buffer = upload(each_device, [1e-30])
    each_device.build(SOURCE).launch("scale", [buffer, np.float32(1e-10)], 1)()
    assert download(each_device, buffer) == [0]


def test_a_dropped_buffer_outlives_queued_work_and_is_then_freed(each_device):
    # Large enough to go back to the system when freed, so that a late kernel would crash.
    buffer = each_device.allocate(64 * 2**20)
    memory = weakref.ref(buffer.handle.hostbuf)
    dawdle(each_device, buffer)
    del buffer
    gc.collect()
    each_device.finish()
    assert memory() is None


def test_free_memory_follows_the_buffers(device):
    gc.collect()
    before, buffer = device.free_memory, device.allocate(4000)
    assert device.free_memory == before - 4000
    del buffer
    assert device.free_memory == before


def test_devices_share_programs_and_buffers(each_device):
    twin = Device(each_device.record.number)
    assert twin.build(SOURCE) is each_device.build(SOURCE)
    assert download(twin, upload(each_device, [4, 5])) == [4, 5]


def test_old_programs_are_let_go(device, monkeypatch):
    monkeypatch.setattr("pycl_net.runtime.device.build", lambda connection, source: None)
    first = weakref.ref(device.build("first"))
    assert first() is not None
    for number in range(PROGRAMS_KEPT):
        device.build(f"later {number}")
    assert first() is None
    _program.cache_clear()


def test_threads_can_share_a_device(each_device):
    def count_to(target):
        buffer = each_device.allocate(4)
        add = each_device.build(SOURCE).launch("add", [buffer, np.float32(1), np.int32(1)], 1)
        for _ in range(target):
            add()
        return download(each_device, buffer)[0]

    targets = list(range(200, 216))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_to, targets)) == targets


def test_a_failed_build_shows_the_log(each_device):
    with pytest.raises(UnfitError, match="undeclared identifier 'misspelt'"):
        each_device.build("kernel void broken(global float *x) { x[0] = misspelt; }")


@pytest.mark.parametrize(("patience", "notices"), [(0, ["Compiling kernels..."]), (60, [])])
def test_only_a_slow_build_is_announced(device, monkeypatch, caplog, patience, notices):
    monkeypatch.setattr(build, "NOTICE_AFTER_SECONDS", patience)
    with caplog.at_level(logging.INFO, "pycl_net"):
        device.build(f"kernel void never_cached_{uuid.uuid4().hex}() {{}}")
    assert caplog.messages == notices
