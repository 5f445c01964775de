"""The files themselves, without a session."""

import errno
import json
import os
import pickle
import shutil
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors

import rayflow as tf
from rayflow.ckpt import index, listing, storage, writing
from rayflow.ckpt.index import Save, Section, Slice
from rayflow.ckpt.reading import Checkpoint, read_consistently
from rayflow.ckpt.shards import Entry, entries_of, write_shard
from rayflow.graph import dtypes

VERSION_1 = Path(__file__).with_name("version_1")


def variable(name, value, slice=None):
    return Entry(Section.VARIABLES, name, "value", np.asarray(value), slice)


def write_checkpoint(prefix, entries, metadata=None):
    writing.write_checkpoint(prefix, 1, lambda save: [write_shard(save, 0, entries)], metadata or {})


def save(prefix, value):
    write_checkpoint(str(prefix), [variable("v", value)])


def names_in(folder):
    return sorted(storage.open_folder(folder).files())


def assert_same(actual, expected):
    np.testing.assert_array_equal(
        np.asarray(actual, expected.dtype if type(actual) is bytes else None), expected, strict=True
    )


def read_all(prefix):
    checkpoint = Checkpoint(str(prefix))
    names = checkpoint.names(Section.VARIABLES)
    values = dict(zip(names, checkpoint.read_variables([checkpoint.whole(name) for name in names]), strict=True))
    states = [checkpoint.read_states(kind, checkpoint.names(kind)) for kind in (Section.RANDOM, Section.RESOURCES)]
    return values, *states, checkpoint.metadata


def rewrite_index(prefix, change=lambda fields: None, version=1):
    """Edit an index, and give it a checksum that matches."""
    path = Path(f"{prefix}.rayflow")
    fields = json.loads(path.read_bytes().split(b"\n")[2])
    change(fields)
    checked = f"version {version}\n{json.dumps(fields)}\n".encode()
    path.write_bytes(f"rayflow checkpoint {index.checksum(checked)}\n".encode() + checked)


def test_the_released_version_1_opens():
    values, counts, resources, metadata = read_all(tf.train.latest_checkpoint(VERSION_1))
    expected = {
        "bfloat16": np.array([1.5, -2], ml_dtypes.bfloat16),
        "complex": np.array([1 + 2j], np.complex128),
        "empty": np.zeros((0, 2), np.float32),
        "flags": np.array([True, False]),
        "global_step": np.array(7, np.int64),
        "table": np.arange(6, dtype=np.float32).reshape(3, 2),
        "words": np.array([[b"a", b""], [b"\0\xff", b"bc\0"]], object),
    }
    assert list(values) == list(expected)
    for name, value in expected.items():
        assert_same(values[name], value)
    assert counts == {"dropout/random_uniform": {"count": 7}}
    assert resources == {"queue": {"closed": False, "0": [b"x"]}, "uninitialized": {}}
    assert metadata == {"seed": 2**100}


def test_every_altered_or_missing_byte_is_caught_and_the_file_named(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    paths = list(tmp_path.glob("model-7.*"))
    assert len(paths) == 3
    for path in paths:
        good = path.read_bytes()
        flipped = [good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :] for at in range(len(good))]
        for bad in [*flipped, b"", good[:9], good[:-1], good + b" "]:
            path.write_bytes(bad)
            with pytest.raises(tf.errors.DataLossError, match=path.name):
                read_all(tmp_path / "model-7")
        path.unlink()
        with pytest.raises(tf.errors.NotFoundError, match=path.name):
            read_all(tmp_path / "model-7")
        path.write_bytes(good)


def test_every_dtype_and_layout_comes_back(folder):
    values = {}
    for dtype in dtypes.VALUES:
        items = [b"\0" * size for size in range(6)] if dtype is tf.string else range(6)
        grid = np.array(items).astype(dtype.as_numpy_dtype).reshape(2, 3)
        for layout, value in enumerate([grid, grid.T, grid[:, ::2], grid[:0], grid[1, 1, ...]]):
            values[f"{dtype.name}/{layout}"] = value
    write_checkpoint(f"{folder}/model", [variable(name, value) for name, value in values.items()])
    read = read_all(f"{folder}/model")[0]
    for name, value in values.items():
        assert_same(read[name], value)
        assert read[name].flags.writeable


def test_a_shard_larger_than_one_upload(folder):
    value = np.arange(7 << 20, dtype=np.int64)
    save(f"{folder}/model", value)
    assert_same(tf.train.load_variable(f"{folder}/model", "v"), value)


def test_the_safetensors_library_reads_shards(tmp_path):
    entries = [variable(dtype.name, np.ones(3, dtype.as_numpy_dtype)) for dtype in dtypes.NUMBERS | {tf.bool}]
    entries += [variable("s", np.array([b"ab", b"c"], object)), variable("s:bytes", 1), variable("none", np.ones(0))]
    write_checkpoint(f"{tmp_path}/model", entries + entries_of(Section.RESOURCES, "q", {}))
    (path,) = tmp_path.glob("*.safetensors")
    assert len(safetensors.deserialize(path.read_bytes())) == len(entries) + 2
    with safetensors.safe_open(path, "np") as file:
        assert_same(file.get_tensor("variables/float16"), np.ones(3, np.float16))
        assert_same(file.get_tensor("variables/complex128"), np.array([[1.0, 0]] * 3))
        assert_same(file.get_tensor("variables/s:offsets"), np.array([0, 2, 3], np.int64))


def test_a_newer_version_is_refused_by_name_and_resuming_does_not_skip_it(tmp_path):
    for step in (1, 2):
        save(tmp_path / f"model-{step}", step)
    tf.train.update_checkpoint_state(tmp_path, "model-2", ["model-1"])
    rewrite_index(tmp_path / "model-2", version=2)
    with pytest.raises(tf.errors.UnimplementedError, match=r"model-2\.rayflow has checkpoint format version 2"):
        listing.resume(tmp_path, read_all)


@pytest.mark.parametrize(
    "claim",
    [
        {"shape": [1 << 28]},
        {"shape": [1 << 28], "size": 1 << 31},
        {"shape": [1 << 28], "dtype": "string"},
        {"shape": [1], "dtype": "string"},
        {"shape": [0, 1 << 62, 1 << 62]},
        {"shape": [-3, -1]},
        {"shape": [1] * 99 + [3]},
        {"slice": {"whole_shape": [1 << 28], "start": [0]}},
        {"slice": {"whole_shape": [3], "start": [1]}},
        {"dtype": "variant"},
        {"name": ["v"]},
        {"checksum": []},
    ],
)
def test_an_index_that_claims_too_much_is_refused_before_allocation(tmp_path, claim):
    save(tmp_path / "model", np.arange(3, dtype=np.int64))
    rewrite_index(tmp_path / "model", lambda fields: fields["shards"][0]["arrays"][0].update(claim))
    tracemalloc.start()
    try:
        with pytest.raises((tf.errors.DataLossError, tf.errors.InvalidArgumentError), match="model"):
            read_all(tmp_path / "model")
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_overlapping_slices_do_not_pass_for_a_whole(tmp_path):
    halves = [variable("v", [1, 2], Slice((4,), (start,))) for start in (0, 1)]
    write_checkpoint(f"{tmp_path}/model", halves)
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not make up"):
        read_all(tmp_path / "model")


def test_the_index_has_a_limit(tmp_path):
    with pytest.raises(ValueError, match="limit"):
        write_checkpoint(f"{tmp_path}/model", [variable("v", 1)], {"note": "x" * index.MAX_INDEX_BYTES})
    assert names_in(tmp_path) == []
    (tmp_path / "model.rayflow").touch()
    os.truncate(tmp_path / "model.rayflow", index.MAX_INDEX_BYTES + 1)
    with pytest.raises(tf.errors.DataLossError, match="limit"):
        read_all(tmp_path / "model")


def test_names_in_files_cannot_leave_the_folder(tmp_path):
    save(tmp_path / "outside", 1)
    before, inner = names_in(tmp_path), tmp_path / "inner"
    save(inner / "model", 2)
    rewrite_index(inner / "model", lambda fields: fields.update(id="/../../outside"))
    with pytest.raises(tf.errors.DataLossError):
        read_all(inner / "model")
    tf.train.remove_checkpoint(inner / "model")

    for name in ("../outside", str(tmp_path / "outside")):
        with pytest.raises(ValueError, match="only its own"):
            tf.train.update_checkpoint_state(inner, name)
        tf.train.update_checkpoint_state(inner, "model")
        path = inner / "checkpoint.rayflow.json"
        path.write_text(path.read_text().replace('"model"', json.dumps(name)))
        with pytest.raises(tf.errors.DataLossError, match=path.name):
            tf.train.latest_checkpoint(inner)
    assert names_in(tmp_path) == before


def test_it_opens_after_a_move_and_under_another_name(tmp_path):
    moved = Path(shutil.copytree(VERSION_1, tmp_path / "odd [name] *"))
    assert tf.train.load_variable(moved, "global_step") == 7
    for path in list(moved.glob("model-7.*")):
        path.rename(tmp_path / path.name.replace("model-7", "best"))
    assert tf.train.load_variable(f"file://{tmp_path}/best", "global_step") == 7


def test_shards_count_for_nothing_until_they_are_committed(folder):
    save(f"{folder}/model", "old")
    begun = Save.begin(f"{folder}/model")
    jobs = pickle.dumps([(begun, number, [variable(name, number)]) for number, name in enumerate("vw")])
    records = pickle.loads(pickle.dumps([write_shard(*job) for job in pickle.loads(jobs)]))
    assert read_all(f"{folder}/model")[0] == {"v": b"old"}
    writing.commit(begun, records, {})
    assert read_all(f"{folder}/model")[0] == {"v": 0, "w": 1}
    assert len(names_in(folder)) == 3


def test_a_save_whose_shard_has_gone_does_not_commit(folder):
    save(f"{folder}/model", 1)
    begun = Save.begin(f"{folder}/model")
    record = write_shard(begun, 0, [variable("v", 2)])
    writing.discard(begun, [0])
    with pytest.raises(tf.errors.AbortedError, match=begun.shard_name(0)):
        writing.commit(begun, [record], {})
    assert read_all(f"{folder}/model")[0] == {"v": 1}


def test_a_reader_that_is_overtaken_by_a_save(folder):
    prefix, later = f"{folder}/model", [2]
    save(prefix, 1)
    reader = tf.train.NewCheckpointReader(prefix)

    def read(checkpoint):
        if later:
            save(prefix, later.pop())
        return checkpoint.read_variables([checkpoint.whole("v")])

    assert read_consistently(prefix, read) == [2]
    with pytest.raises(tf.errors.AbortedError, match="saved again"):
        reader.get_tensor("v")


def test_old_leftovers_are_swept_and_nothing_else(tmp_path):
    def begin(name, shards=1):
        begun = Save.begin(f"{tmp_path}/{name}")
        return begun, [write_shard(begun, number, [variable(f"v{number}", 1)]) for number in range(shards)]

    for name in ("kept", "damaged"):
        save(tmp_path / name, 1)
    (tmp_path / "damaged.rayflow").write_text("?")
    begin("damaged")
    (tmp_path / "mine.safetensors").touch()
    slow, records = begin("slow")
    wanted = names_in(tmp_path)
    begin("kept"), begin("killed", 2)
    (tmp_path / f"killed.rayflow-0123456789abcdef{storage.DRAFT_SUFFIX}").touch()
    for path in tmp_path.iterdir():
        os.utime(path, (1e9, 1e9))

    records.append(write_shard(slow, 1, [variable("v1", 1)]))
    save(tmp_path / "new", 1)
    writing.sweep(str(tmp_path))
    assert [name for name in names_in(tmp_path) if not name.startswith("new")] == sorted([*wanted, slow.shard_name(1)])
    writing.commit(slow, records, {})


@pytest.mark.parametrize("failing", ["safetensors", "draft"])
@pytest.mark.parametrize(
    ("code", "kind"), [(errno.ENOSPC, tf.errors.ResourceExhaustedError), (errno.EROFS, tf.errors.PermissionDeniedError)]
)
def test_a_failed_write_leaves_the_earlier_checkpoint_and_nothing_more(tmp_path, monkeypatch, failing, code, kind):
    save(tmp_path / "model", 1)
    before, write = names_in(tmp_path), storage._write_synced

    def write_or_fail(path, parts):
        write(path, list(parts)[:1] if path.endswith(failing) else parts)
        if path.endswith(failing):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(storage, "_write_synced", write_or_fail)
    with pytest.raises(kind, match=os.strerror(code)):
        save(tmp_path / "model", 2)
    assert names_in(tmp_path) == before
    assert read_all(tmp_path / "model")[0] == {"v": 1}


def test_passing_errors_of_a_store_are_retried_and_lasting_ones_reported(s3_folder, monkeypatch):
    import s3fs

    call, failures = s3fs.S3FileSystem._call_s3, {}

    async def lose_first_answers(self, method, *args, **kwargs):
        answer = await call(self, method, *args, **kwargs)
        request = method, kwargs.get("Key")
        failures[request] = failures.get(request, 0) + 1
        if failures[request] <= (100 if "lost" in kwargs.get("Key", "") else 1):
            raise ConnectionResetError("The answer was lost")
        return answer

    monkeypatch.setattr(storage, "RETRY_DELAYS", (0,) * 4)
    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", lose_first_answers)
    monkeypatch.setattr(s3fs.S3FileSystem, "call_s3", s3fs.core.sync_wrapper(lose_first_answers))
    for value in (1, 2):
        save(f"{s3_folder}/model", value)
    assert read_all(f"{s3_folder}/model")[0] == {"v": 2}
    assert len(names_in(s3_folder)) == 2
    with pytest.raises(tf.errors.UnavailableError, match="answer was lost"):
        save(f"{s3_folder}/lost", 3)
    assert not tf.train.checkpoint_exists(f"{s3_folder}/lost")
