"""Maps token shards, the files of ids for pre-training. docs/shards.md lists their formats."""

import io
import os
import shutil
import struct
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints
from explorer.core.wording import plural
from explorer.corpus import files, records
from explorer.corpus.files import File
from explorer.corpus.rows import Unreadable

SUFFIXES = (".bin", ".npy", ".ds")
DTYPES = ("uint8", "uint16", "int16", "uint32", "int32", "uint64", "int64")
LLM_C_DTYPES, LLM_C_HEADER = {20240520: "uint16", 20240801: "uint32"}, 1024
MEGATRON_DTYPES = {1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 8: "uint16"}
MEGATRON_MAGIC, MEGATRON_HEADER = b"MMIDIDX\0\0", struct.Struct("<9sQBQQ")
# Above the size of any model's vocabulary, and far below most pairs of ids read as one number.
PLAUSIBLE_IDS = 300_000
IDS_LOOKED_AT, ENOUGH_IDS = 4096, 4


class Shard(NamedTuple):
    name: str
    ids: Ints
    # How it was read, as "uint16, by its llm.c header".
    reading: str
    # Where each document ends, if an index says.
    ends: Ints | None = None
    # Why `ids` are not all that the file should hold.
    damage: str = ""


class Header(NamedTuple):
    """What a file's header, or the files beside it, say of its ids."""

    source: str = ""
    dtype: Any = None
    offset: int = 0
    tokens: int | None = None
    ends: Ints | None = None


class ShardFile(NamedTuple):
    """A shard that is not yet opened, with the files that may describe it."""

    file: File
    beside: dict[str, File]

    @property
    def name(self) -> str:
        return self.file.name

    def mapped(self, vocabulary_size: int, dtype: str | None = None) -> Shard:
        """The ids, of which none is read until it is used. It may raise `Unreadable`."""
        if records.ARCHIVE.search(self.name):
            raise Unreadable("it is compressed, and so cannot be mapped: decompress it first")
        data = _mapped(self.file)
        try:
            header = _header(data, {end: _mapped(file) for end, file in self.beside.items()})
        except (ValueError, LookupError, struct.error):
            raise Unreadable("its header or index is damaged: write or copy it again") from None
        data, stated = data[header.offset :], np.dtype(header.dtype) if header.dtype else None
        if stated is not None and dtype and stated.name != dtype:
            raise Unreadable(f"{header.source} says {stated.name}, not {dtype}: give no dtype")
        if stated is not None:
            chosen, why = stated, f"by {header.source}"
        elif dtype:
            chosen, why = np.dtype(dtype), "as given"
            if chosen.itemsize in (2, 4) and len(data) > 256:
                wider = f"uint{16 * chosen.itemsize}"
                if _are_ids(_some(data, wider), vocabulary_size):
                    raise Unreadable(f"as {dtype}, it has a 0 after each id: it must be {wider}")
        else:
            chosen, why = _likeliest_dtype(data, vocabulary_size)
        ids, odd = _as(data, chosen), len(data) % chosen.itemsize
        damage = f"it ends with {plural(odd, 'byte')} of an id: it is cut short" if odd else ""
        if header.tokens not in (None, len(ids)):
            length = "shorter" if len(ids) < (header.tokens or 0) else "longer"
            counts = f"{len(ids):,} tokens, not {header.tokens:,}"
            damage = f"it is {length} than {header.source} says ({counts}): write or copy it again"
        if not len(ids := ids[: header.tokens]):
            raise Unreadable(damage or "it is empty")
        return Shard(self.name, ids, f"{chosen.name}, {why}", header.ends, damage)

    def required(self, vocabulary_size: int, dtype: str | None) -> Shard:
        try:
            return self.mapped(vocabulary_size, dtype)
        except Unreadable as reason:
            raise ExplorerError(f"{self.name} cannot be read: {reason}.") from None


def dtype_name(dtype: Any) -> str | None:
    """The name of a dtype that ids may have, from that name or a numpy type."""
    name = getattr(dtype, "__name__", str(dtype)).lower()
    if dtype is not None and name not in DTYPES:
        raise ExplorerError(f"The dtype is {name}. Choose from {', '.join(DTYPES)}.")
    return None if dtype is None else name


def of_array(data: Any, dtype: str | None) -> Shard | None:
    """A flat array, tensor or list of ids as a shard. None for anything else."""
    is_list = isinstance(data, Sequence) and not isinstance(data, str | bytes) and len(data)
    if not (getattr(data, "ndim", 0) == 1 or (is_list and isinstance(data[0], int | np.integer))):
        return None
    with explained("The ids cannot be read", "Give one flat list of whole numbers."):
        ids = np.asarray(data.cpu() if hasattr(data, "cpu") else data)
    if ids.dtype.kind in "OU" and not is_list:  # Records or paths.
        return None
    if ids.dtype.kind not in "iu" or not len(ids):
        raise ExplorerError("The array is not of ids. Give one or more whole numbers.")
    if dtype and dtype != ids.dtype.name:
        raise ExplorerError(f"The array is {ids.dtype}, not {dtype}. Give no dtype for an array.")
    return Shard(type(data).__name__, ids, ids.dtype.name)


def find(
    paths: Sequence[Any], include: str | Sequence[str], exclude: str | Sequence[str], dtype: Any
) -> list[ShardFile]:
    """The shards in these paths, or none if they hold a data set of records instead."""
    rules, listed, named = files.Filter(include, exclude), [], []
    for path in (Path(one) for one in paths if isinstance(one, str | os.PathLike)):
        if path.is_dir():  # Not as git lists it, since shards are seldom committed.
            inside = (one for one in path.rglob("*.*") if one.is_file() or not one.exists())
            names = sorted(
                one.relative_to(path).as_posix() for one in inside if one.suffix != ".zip"
            )
            listed += [path / n for n in names if not (rules.unwanted(n) or "/." in f"/{n}")]
        elif path.suffix == ".idx" or Path(f"{path}.idx").exists():  # Megatron names their stem.
            named.append(f"{str(path).removesuffix('.idx')}.bin")
        # A pipe can be read only once, so it is a shard only if it is given a dtype.
        elif dtype or not (str(path) in (files.STDIN, "/dev/stdin") or path.is_fifo()):
            named += [] if rules.unwanted(path.name) else [str(path)]
    beside = [name for one in (*named, *listed) for name in _beside(str(one)).values()]
    found = files.find([*named, *listed, *(name for name in beside if Path(name).exists())])
    shards = among(found, set(named).difference(beside) if dtype else ())
    if not shards and any(_is_one(file) for file in found if file.name in named):
        raise ExplorerError("There are both token shards and records. Give them in separate runs.")
    described = {*beside, *(shard.name for shard in shards)}
    strays = [name for name in named if name not in described and not name.endswith(".zip")]
    if shards and strays:
        raise ExplorerError(f"{strays[0]} is not a shard. Name only shards, or else their folder.")
    return shards


def among(found: Sequence[File], named: Collection[str] = ()) -> list[ShardFile]:
    """The shards among files, unless there are records too. Those `named` need no suffix."""
    by_name = {file.name: file for file in found}
    if any(map(_is_data_set, found)):
        return []
    return [
        ShardFile(file, {e: by_name[n] for e, n in _beside(file.name).items() if n in by_name})
        for file in found
        if file.name in named or _is_one(file)
    ]


def _is_data_set(file: File) -> bool:
    if records.kind_of(file.name) != "json":
        return records.may_hold_records(file.name)
    # A tokenizer, or a description of the shards, is one object.
    start = _start(file, 65536).lstrip(b"\xef\xbb\xbf \r\n")
    return start.startswith((b"[", b"\x1f\x8b")) or b"}\n{" in start.replace(b"\r", b"")


def _is_one(file: File) -> bool:
    """pytorch_model.bin and training_args.bin are zips, or in old files pickles."""
    is_torchs = (b"PK\3\4", b"\x80\x02\x8a\x0a")
    name = records.ARCHIVE.sub("", file.name).lower()
    return name.endswith(SUFFIXES) and not _start(file, 4).startswith(is_torchs)


def holds_ids(file: File) -> bool:
    """Whether a file among others is a shard that can be read, unlike a .npy of vectors."""
    try:
        return _is_one(file) and bool(ShardFile(file, {}).mapped(PLAUSIBLE_IDS))
    except Unreadable:
        return False


def _start(file: File, size: int) -> bytes:
    try:
        with records.opened(file) as stream:
            return bytes(stream.read(size))
    except Unreadable:
        return b""  # Reading it says why.


def _beside(name: str) -> dict[str, str]:
    if name.endswith(".ds"):
        return {"index": f"{name}.index", "metadata": f"{name}.metadata"}
    return {"idx": f"{name[:-4]}.idx"} if name.endswith(".bin") else {}


def _mapped(file: File) -> Ints:
    """A file's bytes. One in a zip is first copied to a temporary file."""
    with records.opened(file) as stream:
        if not stream.read(1):
            return np.zeros(0, np.uint8)
        if isinstance(stream, io.BufferedReader):
            return np.asarray(np.memmap(stream, np.uint8, "r"))
        with tempfile.TemporaryFile() as copy:
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            return np.asarray(np.memmap(copy, np.uint8, "r"))


def _as(data: Ints, dtype: Any) -> Ints:
    return np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)


def _header(data: Ints, beside: dict[str, Ints]) -> Header:
    start = data[:65536].tobytes()
    if "idx" in beside:
        return _megatron_index(beside["idx"])
    if start.startswith(npy.MAGIC_PREFIX):
        return _npy_header(io.BytesIO(start))
    if (magic := int.from_bytes(start[:4], "little")) in LLM_C_DTYPES:
        tokens = struct.unpack_from("<3I", start)[2]
        return Header("its llm.c header", LLM_C_DTYPES[magic], LLM_C_HEADER, tokens)
    header = Header("its datatrove index")
    if "metadata" in beside:
        _, bar, width = beside["metadata"].tobytes().partition(b"\n")[0].rpartition(b"|")
        header = header._replace(dtype={2: "uint16", 4: "uint32"}[int(width)] if bar else None)
    if "index" in beside:
        ends = beside["index"].view("<i8")
        header = header._replace(tokens=int(ends[-1]), ends=ends)
    return header


def _npy_header(stream: IO[bytes]) -> Header:
    is_first_version = stream.read(npy.MAGIC_LEN).endswith(b"\1\0")
    read: Any = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, by_columns, dtype = read(stream)
    if dtype.kind not in "iu" or (by_columns and shape[1:]):
        raise Unreadable(f"it holds {dtype.name}{' by columns' * by_columns}, and not rows of ids")
    return Header("its .npy header", dtype.str, stream.tell(), int(np.prod(shape)))


def _megatron_index(index: Ints) -> Header:
    magic, _, code, sequences, documents = MEGATRON_HEADER.unpack_from(index.data)
    if magic != MEGATRON_MAGIC:
        raise ValueError("the .idx is not Megatron's")
    lengths = np.frombuffer(index, "<i4", sequences, MEGATRON_HEADER.size)
    firsts = np.frombuffer(index, "<i8", documents, MEGATRON_HEADER.size + 12 * sequences)
    ends = lengths.cumsum(dtype=np.int64)[firsts[firsts > 0] - 1]
    return Header("its Megatron index", MEGATRON_DTYPES[code], 0, int(lengths.sum()), ends)


def _likeliest_dtype(data: Ints, vocabulary_size: int) -> tuple[np.dtype[Any], str]:
    """The widest dtype whose numbers are ids. A narrower one would find zeros between them."""
    for limit in (vocabulary_size, PLAUSIBLE_IDS):
        for dtype in ("uint64", "uint32", "uint16", "uint8")[: 4 if limit <= 256 else 3]:
            if not _are_ids(some := _some(data, dtype), limit):
                continue
            if np.count_nonzero(some) < ENOUGH_IDS and dtype in ("uint64", "uint32"):
                raise Unreadable("it has no header, and too few ids to tell: give its dtype")
            doubt = ". Some are no token, so give the dtype if that is wrong"
            why = "taken from its values, as it has no header" + doubt * (limit != vocabulary_size)
            return np.dtype(dtype), why
    raise Unreadable("it is empty" if not len(data) else "it is shorter than one id")


def _some(data: Ints, dtype: str) -> Ints:
    ids = _as(data, dtype)
    return ids[:: len(ids) // IDS_LOOKED_AT | 1]


def _are_ids(numbers: Ints, limit: int) -> bool:
    return bool(len(numbers) and (numbers < limit).mean() >= 0.99)
