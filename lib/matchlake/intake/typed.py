"""JSON texts to typed Arrow rows, with a reason for each text that does not fit."""

import codecs
import contextlib
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

MAX_DEPTH = 100
STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
UNREADABLE = (ValueError, msgspec.MsgspecError)


def record_type(fields: pa.Schema | pa.StructType, **overrides: Any) -> Any:
    """A msgspec type for the fields. All may be missing; `overrides` gives some of them another type."""
    members = [(field.name, overrides.get(field.name, _python_type(field.type)) | None, None) for field in fields]
    return msgspec.defstruct("object", members, omit_defaults=True, gc=False)


def lenient_decoder(kind: Any) -> Callable[[bytes], Any]:
    """Reads `5`, `5.0` and `"5"` as one number, and `1` and `"true"` as one flag; ignores unknown keys."""
    decoder = msgspec.json.Decoder(kind, strict=False)

    def decode(text: bytes) -> Any:
        if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _depth(text) > MAX_DEPTH:
            raise ValueError(f"nested past the limit of {MAX_DEPTH} levels")
        return decoder.decode(text.removeprefix(codecs.BOM_UTF8))

    return decode


def read_strictly(texts: pa.Array, schema: pa.Schema) -> pa.Table | None:
    """All texts in one call, or None unless each is a single object of exactly these keys and types."""
    bounds = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset : texts.offset + len(texts) + 1]
    data = texts.buffers()[2]
    if (np.frombuffer(data, np.uint8)[bounds[:-1]] == ord("{")).all():
        block = int(max(2**20, 2 * np.diff(bounds).max()))
        with contextlib.suppress(pa.ArrowInvalid):
            rows = pyarrow.json.read_json(
                pa.BufferReader(data[int(bounds[0]) : int(bounds[-1])]),
                pyarrow.json.ReadOptions(use_threads=False, block_size=block),
                pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
            ).combine_chunks()
            rows.validate(full=True)  # The parser passes bad UTF-8 through.
            return rows if len(rows) == len(texts) else None
    return None


def read_each(texts: pa.Array, schema: pa.Schema, tidy: Callable[[bytes], Any]) -> tuple[pa.Table, np.ndarray]:
    """One row for each text, by way of `tidy`. Where that fails the row is empty, and there is a reason."""
    reasons = np.full(len(texts), None, object)
    clean = []
    for index, text in enumerate(texts.to_pylist()):
        try:
            clean.append(msgspec.json.encode(tidy(text)) + b"\n")
        except UNREADABLE as error:
            clean.append(b"{}\n")
            reasons[index] = "not UTF-8 text" if isinstance(error, UnicodeError) else str(error)
    rows = read_strictly(pa.array(clean, pa.large_binary()), schema)
    assert rows is not None, "tidied records fit the schema"
    return rows, reasons


def _python_type(kind: pa.DataType) -> Any:
    if pa.types.is_struct(kind):
        return record_type(kind)
    if pa.types.is_list(kind):
        return list[_python_type(kind.value_type)]  # type: ignore[misc]
    if pa.types.is_integer(kind):
        limit = 2 ** (kind.bit_width - 1) - 1
        return Annotated[int, msgspec.Meta(ge=-limit, le=limit)]
    return bool if pa.types.is_boolean(kind) else str


def _depth(text: bytes) -> int:
    marks = np.frombuffer(STRINGS.sub(b"", text), np.uint8)
    steps = np.isin(marks, list(b"{[")).astype(np.int8) - np.isin(marks, list(b"}]"))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
