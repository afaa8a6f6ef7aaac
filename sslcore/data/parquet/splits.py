"""The split of each row of a Parquet data set."""

from collections import Counter
from pathlib import Path

from sslcore.data.account import Account
from sslcore.data.parquet.shards import SHARD_NUMBER, Shard
from sslcore.data.splits import part_to_train_on
from sslcore.data.vocabulary import FILLERS, NO_CLASS, part_named, words_of
from sslcore.errors import UserError
from sslcore.wording import listed, quoted

SHARD_WORDS = FILLERS | {"part", "shard", "chunk", "batch"}


def _part_in(name: str) -> str | None:
    """Also of "mnist-train" and "test_hard"."""
    parts = set(filter(None, map(part_named, words_of(name))))
    return part_named(name) or (parts.pop() if len(parts) == 1 else None)


def _configuration_and_split(shard: Shard) -> tuple[str, str]:
    """("small", "train") of both small/train-00000-of-00002.parquet and small/train/0000.parquet."""
    *folders, _ = shard.name.split("/")
    split, parent = SHARD_NUMBER.sub("", shard.file.stem), shard.file.parent.name
    is_nameless = all(word in SHARD_WORDS or word.isdigit() for word in words_of(split))
    if is_nameless and (folders or _part_in(parent)):
        return "/".join(folders[:-1]), parent
    if folders and (part := part_named(parent)) and _part_in(split) in (None, part):
        return "/".join(folders[:-1]), parent
    return "/".join(folders), split


def require_one_configuration(source: Path, shards: list[Shard]) -> None:
    folders = sorted({_configuration_and_split(shard)[0] or "." for shard in shards})
    if len(folders) > 1:
        way_out = "Open" if source.is_dir() else "Unpack it, and open"
        raise UserError(
            f"{source.name} holds several configurations of a Parquet data set, in {quoted(folders)}. "
            f"{way_out} one of those folders."
        )


def parts_of(shards: list[Shard]) -> tuple[list[str], Account]:
    """From a column named "split" if its values are splits, or else from the names of the files."""
    splits: list[str] = []
    origin = "the file names"
    for shard in shards:
        cells = list(map(str, shard.cells("split"))) if "split" in shard.schema.names else []
        if any(map(part_named, set(cells))):
            splits += cells
            origin = "the column “split”"
        else:
            splits += [_configuration_and_split(shard)[1]] * shard.rows
    part_of = {split: _part_in(split) or "train" for split in dict.fromkeys(splits)}
    trains = part_to_train_on(part_of.values())
    part_of = {split: "train" if part == trains else part for split, part in part_of.items()}

    summary, notices = [], _missing_shards(shards)
    if len(set(part_of.values())) > 1:
        summary.append(f"The splits come from {origin}: {listed([f'“{s}” is {p}' for s, p in part_of.items()])}.")
    elif trains != "train":
        summary.append(f"There is only {quoted([*part_of])}, so it is not kept apart for testing.")
    for part in ("train", "val", "test"):
        merged = [split for split in part_of if part_of[split] == part and split.casefold() not in NO_CLASS]
        if len(merged) > 1:
            notices.append(f"{quoted(merged)} are read together, as {part}. To read one by itself, open its file.")
    return [part_of[split] for split in splits], Account(summary, notices)


def _missing_shards(shards: list[Shard]) -> list[str]:
    present: Counter[tuple[str, int]] = Counter()
    for shard in shards:
        if (number := SHARD_NUMBER.search(shard.file.stem)) and number["total"]:
            present[_configuration_and_split(shard)[1], int(number["total"])] += 1
    return [
        f"Only {count:,} of the {total:,} files of “{split}” {'was' if count == 1 else 'were'} read. "
        "To read them all, open a folder that has them all."
        for (split, total), count in present.items()
        if count < total
    ]
