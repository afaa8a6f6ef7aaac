"""Tar archives and Hugging Face Parquet files."""

import gzip
import io
import json
import shutil
import tarfile
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import sslcore
from sslcore.data import archives, sources
from sslcore.data.access import ROOTS
from sslcore.data.options import ReadOptions
from sslcore.data.parquet.shards import survey
from sslcore.errors import UserError
from sslcore.testing.toy_data import tinted
from sslcore.workspace.home import Workspace
from sslcore.workspace.uploads import add_upload, store_upload, takes_more
from tests.support import write_images

COLOURS = ["red", "green", "blue"]
CLASS_LABEL = {"names": COLOURS, "_type": "ClassLabel"}


@pytest.fixture
def read(home):
    return lambda source, **choices: sources.read(str(source), home / "cache", options=ReadOptions(**choices))


def encoded(label, seed=0, format="PNG"):
    Image.fromarray(tinted(1, label, seed=seed)[0]).save(stream := io.BytesIO(), format)
    return stream.getvalue()


def labels_of(data):
    return dict(zip(data.paths, data.label_names(), strict=True))


def colours_of(data):
    return [COLOURS[max(range(3), key=data.picture(row).getpixel((0, 0)).__getitem__)] for row in range(len(data))]


def write_tar(file, members, mode="w"):
    """Each member is its content, or the fields of its header."""
    with tarfile.open(file, mode) as archive:
        for name, member in members.items():
            fields = {"content": member} if isinstance(member, bytes) else dict(member)
            content, header = fields.pop("content", b""), tarfile.TarInfo(name)
            for field, value in {"size": len(content), **fields}.items():
                setattr(header, field, value)
            archive.addfile(header, io.BytesIO(content))
    return file


def write_shard(file, count=6, features=None, **columns):
    """Red, green and blue in turn. A column of None is left out."""
    images = [{"bytes": encoded(row % 3, row), "path": f"{row}.png"} for row in range(count)]
    columns = {"image": images, "label": [row % 3 for row in range(count)]} | columns
    table = pa.table({name: values for name, values in columns.items() if values is not None})
    features = {"label": CLASS_LABEL} if features is None else features
    file.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    pq.write_table(table.replace_schema_metadata(metadata), file, row_group_size=4)
    return file


@pytest.mark.parametrize(
    "kind, name",
    [("tar", "a.tar"), ("gztar", "a.TGZ"), ("gztar", "a.tar (1).gz"), ("bztar", "a.tar.bz2"), ("xztar", "a.tar.xz")],
)
def test_a_tar_reads_like_the_folder_it_wraps(photos, tmp_path, read, kind, name):
    shutil.move(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "photos"), tmp_path / name)
    assert labels_of(read(tmp_path / name)) == labels_of(read(photos))


def test_a_tar_writes_only_plain_files_in_its_own_folder(tmp_path, home, read):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.png").write_bytes(encoded(2))
    members = {
        "./red": {"type": tarfile.DIRTYPE, "mode": 0},
        "./red/a.png": {"content": encoded(0), "mode": 0o4000},
        "green/twin.png": {"type": tarfile.LNKTYPE, "linkname": "./red/a.png"},
        "green/hard.png": {"type": tarfile.LNKTYPE, "linkname": str(outside / "private.png")},
        "green/soft.png": {"type": tarfile.SYMTYPE, "linkname": str(outside / "private.png")},
        "green/pipe.png": {"type": tarfile.FIFOTYPE},
        "door": {"type": tarfile.SYMTYPE, "linkname": str(outside)},
        "door/b.png": encoded(1),
        "../../../../up.png": encoded(1, 1),
        "/red\\c.png": encoded(0, 1),
    }
    archive = write_tar(tmp_path / "odd.tar", members)
    for data in (read(archive), read(archive)):
        assert data.paths == ["door/b.png", "green/twin.png", "red/a.png", "red/c.png", "up.png"]
        assert [each.path for each in data.skipped] == ["door", "green/hard.png", "green/pipe.png", "green/soft.png"]
        assert data.digests[1] == data.digests[2]
    assert [file.name for file in outside.iterdir()] == ["private.png"]
    for path in (home / "cache/archives").rglob("*"):
        assert not path.is_symlink() and path.stat().st_mode & 0o4600 == 0o600


def test_a_tar_of_links_says_how_to_pack_it(tmp_path, read):
    archive = write_tar(tmp_path / "links.tar", {"red/a.png": {"type": tarfile.SYMTYPE, "linkname": "../all/a.png"}})
    with pytest.raises(UserError, match=r"no readable images in .*links\.tar.*--dereference"):
        read(archive)
    with pytest.raises(UserError, match=r"a\.png is a link"):
        store_upload(Workspace(), [("links.tar", archive.read_bytes())])


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole, second: whole[:second],
        lambda whole, second: whole[: second + 100],
        lambda whole, second: whole[: second + 600],
        lambda whole, second: whole[:second] + b"x" * 512 + whole[second + 512 :],
        lambda whole, second: whole[:second] + bytes(512) + whole[second + 512 :],
        lambda whole, second: gzip.compress(whole)[:-200],
        lambda whole, second: gzip.compress(whole)[:-8] + bytes(8),
        lambda whole, second: b"<html>Not found</html>",
        lambda whole, second: b"",
    ],
)
def test_a_damaged_tar_is_never_read_in_part(tmp_path, home, read, damage):
    file = write_tar(tmp_path / "a.tar", {f"{number}.png": encoded(0, number) for number in range(3)})
    with tarfile.open(file) as archive:
        second = archive.getmembers()[1].offset
    file.write_bytes(damage(file.read_bytes(), second))
    with pytest.raises(UserError, match=r"^Cannot unpack a\.tar: it is damaged or cut off\. [^\n]*$"):
        read(file)
    assert not list(home.rglob("*.png"))


def test_containers_are_refused_at_the_limits(tmp_path, home, read, monkeypatch):
    (header := tarfile.TarInfo("huge.png")).size = 2 * archives.MOST_BYTES
    (tmp_path / "boastful.tar").write_bytes(header.tobuf())
    with pytest.raises(UserError, match="unpacks to more than"):
        read(tmp_path / "boastful.tar")
    with pytest.raises(UserError, match="nested more than 64"):
        read(write_tar(tmp_path / "deep.tar", {"d/" * 66 + "a.png": b""}))

    twins = {f"{number}.png": {"type": tarfile.LNKTYPE, "linkname": "a.png"} for number in range(50)}
    containers = write_tar(tmp_path / "a.tar", {"a.png": encoded(0)} | twins), write_shard(tmp_path / "a.parquet", 50)
    for limit in (("sslcore.data.archives.MOST_FILES", 40), ("shutil.disk_usage", lambda _: Mock(free=15_000))):
        with monkeypatch.context() as patch:
            patch.setattr(*limit)
            for container in containers:
                with pytest.raises(UserError, match="unpacks to more than"):
                    read(container)
    assert not list(home.rglob("*.png"))


def test_a_compressed_tar_is_read_in_one_pass_with_progress(photos, tmp_path, home):
    Image.effect_noise((900, 900), 90).save(photos / "green/large.png")
    steps = []
    archive = shutil.make_archive(tmp_path / "photos", "gztar", photos)
    sources.read(archive, home / "cache", lambda *step: steps.append(step))
    shares = [done / total for activity, done, total in steps if activity == "Unpacking"]
    assert shares == sorted(shares) and shares[0] < 0.5 < shares[-1] <= 1


def test_options_reach_an_archive(tmp_path, read):
    members = {f"{site}/{COLOURS[label]}/a.png": encoded(label, ord(site)) for site in "ab" for label in (0, 1)}
    archive = write_tar(tmp_path / "a.tgz", members, "w:gz")
    assert [read(archive, class_level=level).classes for level in (1, 2)] == [["a", "b"], ["green", "red"]]


@pytest.mark.parametrize(
    "name, advice",
    [("a.7z", "Unpack it"), ("a.rar", "Unpack it"), ("a.tar.zst", "Unpack it"), ("a.arrow", "to_parquet"),
     ("a.csv", "label file"), ("a.pdf", "Give a folder")],
)  # fmt: skip
def test_other_files_get_a_way_out(tmp_path, read, name, advice):
    (tmp_path / name).write_bytes(b"something")
    with pytest.raises(UserError, match=advice):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.dcm", "a.DICOM", "IM0001", "1.2.840.10008"])
def test_a_file_named_as_dicom_goes_to_the_image_reader(tmp_path, read, name):
    for each in (name, "other.png"):
        (tmp_path / each).write_bytes(encoded(0))
    assert read(tmp_path / name).paths == [name]


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00002", "data/train-00001-of-00002", "data/test-00000-of-00001-0123456789abcdef"],
        ["default/train/0000", "default/train/0001", "default/test/0000"],
        ["colours-train", "colours-validation", "colours-test"],
        ["train/first", "train/second", "test/third"],
    ],
)
def test_a_repository_of_shards(tmp_path, read, names, packing):
    source = tmp_path / "repository"
    for name in names:
        write_shard(source / f"{name}.parquet")
    (source / "README.md").write_text("Colours")
    (source / "preview.png").write_bytes(encoded(0))
    data = read(shutil.make_archive(source, packing, tmp_path, source.name) if packing else source)
    assert data.paths == sorted(f"{name}/{row}.png" for name in names for row in range(6))
    assert data.label_names() == colours_of(data)
    assert [data.paths[row] for row in data.test] == [f"{names[2]}/{row}.png" for row in range(6)]
    summary = " ".join(data.account.summary + data.label_account.summary)
    assert "“image” of 3 Parquet files" in summary and "column “label”" in summary and "” is test" in summary
    assert not data.label_account.doubt and "Left out: 1 image file beside the Parquet files." in data.account.notices

    sslcore.delete("cache/archives")
    assert data.label_names() == colours_of(data)


def test_one_shard_by_itself_is_trained_on_and_says_that_there_are_more(tmp_path, read):
    data = read(write_shard(tmp_path / "test-00001-of-00003.parquet"))
    assert len(data.pool) == 6 and any("Only 1 of the 3 files" in notice for notice in data.account.notices)


def test_a_split_column_and_splits_of_other_names(tmp_path, read):
    data = read(write_shard(tmp_path / "all.parquet", split=["train"] * 4 + ["test"] * 2))
    assert data.parts == ["train"] * 4 + ["test"] * 2 and not data.label_account.alternatives
    for split in ("extra", "test", "train"):
        write_shard(tmp_path / f"set/{split}/0000.parquet", label=None if split == "test" else [0, 1, 2] * 2)
    data = read(tmp_path / "set")
    assert data.parts == ["train"] * 6 + ["test"] * 6 + ["train"] * 6 and data.label_names()[6:12] == [None] * 6
    assert any("“extra” and “train” are read together" in notice for notice in data.account.notices)


@pytest.mark.parametrize(
    "cells, feature, names, notice",
    [
        ([2, -1, None, 7], CLASS_LABEL, ["blue", None, None, None], "1 row with a number that has no name"),
        ([10, 0, -1, None], None, ["10", "0", None, None], ""),
        ([1.0, 0.0, float("nan"), 0.5], None, ["1", "0", None, None], "1 row with a fraction"),
        (["NA", "007", "", " a/b "], None, ["NA", "007", None, "a/b"], ""),
        (pa.array(["x", "y", None, "x"]).dictionary_encode(), None, ["x", "y", None, "x"], ""),
        ([[1], [0, 1], [], None], {"feature": CLASS_LABEL}, ["green", None, None, None], "1 row with several"),
        ([[1], [0, 1], [2], [0]], [CLASS_LABEL], ["green", None, "blue", "red"], "1 row with several"),
        (["a", "b", "a, b", "c, d"], None, ["a", "b", None, "c, d"], "1 row with several"),
    ],
)
def test_kinds_of_label(tmp_path, read, cells, feature, names, notice):
    data = read(write_shard(tmp_path / "a.parquet", 4, {"label": feature} if feature else {}, label=cells))
    assert data.label_names() == names
    notices = "".join(each for each in data.label_account.notices if "Left unlabelled" in each)
    assert notice in notices and bool(notice) == bool(notices)


def test_each_shard_has_its_own_numbering(tmp_path, read):
    write_shard(tmp_path / "set/train.parquet")
    write_shard(tmp_path / "set/test.parquet", 3, {"label": {"names": COLOURS[::-1]}}, label=[2, 1, 0])
    data = read(tmp_path / "set")
    assert data.label_names() == colours_of(data)


def test_several_label_columns_are_offered(tmp_path, read):
    features = {"fine_label": CLASS_LABEL, "coarse_label": {"names": ["warm", "cold"]}}
    columns = {"fine_label": [0, 1, 2] * 2, "coarse_label": [0, 1, 1] * 2, "id": [*range(6)], "width": [8, 9] * 3}
    file = write_shard(tmp_path / "a.parquet", 6, features, label=None, **columns)
    account = read(file).label_account
    assert "“fine_label” and “coarse_label”" in account.doubt
    assert [(each.choices, each.names[:3]) for each in account.alternatives] == [
        ({"label_column": "fine_label"}, COLOURS),
        ({"label_column": "coarse_label"}, ["warm", "cold", "cold"]),
    ]
    chosen = read(file, label_column="coarse_label")
    assert chosen.class_counts() == {"cold": 4, "warm": 2} and not chosen.label_account.doubt
    with pytest.raises(UserError, match="Choose from “fine_label”, “coarse_label”"):
        read(file, label_column="kind")

    plain = read(write_shard(tmp_path / "b.parquet", site=["north", "south"] * 3))
    assert (
        plain.label_names() == COLOURS * 2
        and len(plain.label_account.alternatives) == 2
        and not plain.label_account.doubt
    )
    assert read(write_shard(tmp_path / "c.parquet", label=None, site=["north", "south"] * 3)).label_account.doubt
    captioned = read(write_shard(tmp_path / "d.parquet", label=None, text=list("abcdef")))
    assert not captioned.classes and not captioned.label_account.doubt


def test_several_image_columns_and_plain_bytes(tmp_path, read):
    columns = {"sound": [b"RIFF"] * 6, "mask": [encoded(2)] * 6, "photo": [encoded(1, format="JPEG")] * 6}
    file = write_shard(tmp_path / "a.parquet", image=None, **columns)
    data = read(file)
    assert data.paths[0] == "a/row-000000.jpg" and set(colours_of(data)) == {"green"}
    assert any("“mask”" in notice and "--path-column" in notice for notice in data.account.notices)
    assert set(colours_of(read(file, path_column="mask"))) == {"blue"}
    with pytest.raises(UserError, match="Choose from “mask” and “photo”"):
        read(file, path_column="sound")


def test_odd_paths_lose_no_image_and_rows_without_one_are_listed(tmp_path, read):
    paths = [None, "red/x.png", "blue/X.png", "../../../up.png", ".hidden.png", "bare", "row-000000.png", "a\0.png"]
    images = [{"bytes": encoded(row % 3, row), "path": path} for row, path in enumerate([*paths, "n" * 300 + ".png"])]
    images += [{"bytes": None, "path": "/elsewhere/a.png"}, None, {"bytes": b"junk", "path": "junk.png"}]
    data = read(write_shard(tmp_path / "a.parquet", 12, image=images))
    assert data.paths == [f"a/row-{row:06}.png" for row in (0, 1, 2, 4, 5, 6, 7, 8)] + ["a/up.png"]
    assert data.label_names() == colours_of(data)
    assert [each.path for each in data.skipped] == ["a/junk.png", "a.parquet, row 9", "a.parquet, row 10"]


def test_configurations_are_not_merged(tmp_path, read):
    for size in ("small", "large"):
        write_shard(tmp_path / f"set/{size}/train-00000-of-00001.parquet")
    with pytest.raises(UserError, match=r"several configurations.*“large” and “small”"):
        read(tmp_path / "set")
    assert len(read(tmp_path / "set/small")) == 6


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\nsize 1\n"), "git lfs pull"),
        (lambda file: file.write_bytes(file.read_bytes()[:-50]), "damaged or cut off"),
        (lambda file: file.write_bytes(bytes(200) + file.read_bytes()[200:]), "damaged or cut off"),
        (lambda file: write_shard(file, image=None, embedding=[[0.5, 1.0]] * 6), "holds no images"),
        (lambda file: write_shard(file, image=[{"bytes": None, "path": "a.png"}] * 6), "holds no images"),
    ],
)
def test_a_shard_without_images_names_the_cause(tmp_path, read, spoil, cause):
    spoil(file := write_shard(tmp_path / "set/data/train-00000-of-00001.parquet"))
    (tmp_path / "set/preview.png").write_bytes(encoded(0))
    for source in (file, tmp_path / "set"):
        with pytest.raises(UserError, match=cause):
            read(source)


def test_a_folder_of_images_stays_a_folder(photos, tmp_path, read, monkeypatch):
    before = labels_of(read(photos))
    write_shard(photos / "metadata.parquet", 100)
    write_shard(photos / "train.parquet", 100, image=None)
    assert labels_of(read(photos)) == before
    write_shard(photos / "sample.parquet")
    data = read(photos)
    assert labels_of(data) == before and any("sample.parquet" in notice for notice in data.account.notices)

    write_images(tmp_path / "set", tinted(2, 0))
    write_shard(tmp_path / "set/train.parquet")
    assert read(tmp_path / "set", literal=True).paths == ["0.png", "1.png"]
    monkeypatch.setattr("sslcore.data.parquet.shards.MOST_OTHER_ENTRIES", 20)
    assert survey(photos).pictures <= 20


def test_labels_stay_when_a_shard_is_added_and_changes_are_seen(tmp_path):
    first = write_shard(tmp_path / "set/train-00000-of-00002.parquet", label=None)
    (project := sslcore.open_data(first.parent)).mark({"train-00000-of-00002/1.png": "leaf"})
    fingerprints = [sources.fingerprint(str(first.parent)) for _ in range(2)]
    write_shard(tmp_path / "set/train-00001-of-00002.parquet", 3, label=None, image=[encoded(0, 9)] * 3)
    assert fingerprints[0] == fingerprints[1] != sources.fingerprint(str(first.parent))
    assert labels_of(sslcore.open_data(first.parent).data)["train-00000-of-00002/1.png"] == "leaf"

    sslcore.delete("cache/archives")
    write_shard(first, 3)
    with pytest.raises(UserError, match="changed after it was read"):
        project.data.picture(0)


def test_a_shard_outside_the_data_root_is_not_read(tmp_path, read, monkeypatch):
    write_shard(tmp_path / "set/train.parquet")
    (tmp_path / "set/test.parquet").symlink_to(write_shard(tmp_path / "outside/test.parquet"))
    assert len(read(tmp_path / "set")) == 12
    monkeypatch.setenv(ROOTS, str(tmp_path / "set"))
    data = read(tmp_path / "set")
    assert len(data) == 6 and data.skipped == [("test.parquet", "a link that leads out of the data root")]


def test_uploads_take_a_tar_and_parquet_files(photos, tmp_path):
    def upload(*files):
        return store_upload(Workspace(), [(file.name, file.read_bytes()) for file in files])

    shutil.make_archive(tmp_path / "set", "gztar", tmp_path, "photos")
    unpacked = sslcore.open_data(upload(tmp_path / "set.tar.gz"))
    assert (unpacked.entry.name, len(unpacked.data), takes_more(unpacked.entry)) == ("set", 90, True)

    shards = [write_shard(tmp_path / f"{split}.parquet") for split in ("train", "test")]
    for count in (1, 2):
        project = sslcore.open_data(upload(*shards[:count]))
        assert project.data.class_counts() == dict.fromkeys(COLOURS, 2 * count) and not takes_more(project.entry)
    with pytest.raises(UserError, match="Only images can be added"):
        add_upload(unpacked.entry, upload(*shards))
    with pytest.raises(UserError, match="holds no images"):
        upload(write_shard(tmp_path / "table.parquet", image=None))
    assert len(list(Workspace().uploads.iterdir())) == 3
