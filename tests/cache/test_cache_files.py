"""The cache's files: damage is seen and mended, and they keep to their room."""

import os

import pytest

from grader.cache import fitpack, fitstore
from grader.cache.fitstore import FitStore
from grader.cache.store import Cache
from grader.protocol.fits import FitGroup


def test_a_changed_byte_is_found_when_its_group_is_asked_for(tmp_path):
    FitStore(tmp_path / "index").add([FitGroup(b"name", (), (b"key",), True, b"", {b"key": b"1"})])
    store = FitStore(tmp_path / "index")
    _, pack = store.files()
    pack.write_bytes(pack.read_bytes()[:-1] + b"2")
    assert store.is_whole()
    assert store.find(b"key", ()) is None
    assert not store.is_whole()


def test_damage_to_any_byte_of_a_file_is_seen(tmp_path):
    path = tmp_path / "pack"
    fitpack.write(path, {b"key": b"entry"})
    whole = path.read_bytes()
    assert fitpack.is_intact(path)
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert not fitpack.is_intact(path)


def test_what_was_used_longest_ago_goes_first(tmp_path):
    cache = Cache(tmp_path)
    for age, key in enumerate("abc"):
        cache.write(key, b"1234")
        os.utime(cache.folder / "kept" / key, (age, age))
    cache.read("a")
    cache.trim(limit=8)
    assert [cache.read(key) for key in "abc"] == [b"1234", b"", b"1234"]


def test_a_damaged_index_is_written_again_though_there_is_nothing_to_add(tmp_path):
    (tmp_path / "index").write_bytes(b"damaged")
    store = FitStore(tmp_path / "index")
    assert not store.is_whole()
    store.add([])
    assert store.is_whole()


@pytest.mark.parametrize(
    ("taken", "size", "expected"),
    [(400, 1000, True), (600, 1000, False), (600, 10, True), (990, 10, False)],
)
def test_only_small_groups_are_made_at_once_in_a_half_full_store(
    tmp_path, monkeypatch, taken, size, expected
):
    monkeypatch.setattr(fitstore, "MAX_BYTES", 1000)
    store = FitStore(tmp_path / "index")
    store.add([FitGroup(b"name", (), (b"key",), True, b"", {b"key": bytes(taken)})])
    assert store.has_spare_room(size) == expected
