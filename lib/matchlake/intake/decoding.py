"""Decodes JSON records into Arrow rows of a given schema.

`read_strictly` is the fast path, for a batch that is clean. `read_each` takes one record at a time, and gives a reason
for each that does not fit.
"""

import codecs
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from matchlake.lake.tables.files import conform
from matchlake.lake.tables.schema import leaf_types

NOT_UTF8 = "not UTF-8 text"
MAX_DEPTH = 100
MIN_BLOCK_BYTES = 2**20
# Arrow's JSON parser takes longer to set up than Python does for so many records.
FEW_RECORDS = 8
JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
STRING_OR_NAN = re.compile(b"(" + JSON_STRING.pattern + b")|NaN", re.DOTALL)
# msgspec's messages, and its names for types.
WRONG_TYPE = re.compile(
    r"Expected `(?P<wanted>[^`]+)`(?:, got `(?P<given>\w+)`|(?P<bound>.*?))(?: - at `\$\.?(?P<path>.*)`)?"
)
NO_FIELD = re.compile(r"Object missing required field `(?P<name>\w+)`(?: - at `\$\.?(?P<path>.*)`)?")
TYPE_NAMES = {
    "int": "a whole number",
    "float": "a decimal number",
    "bool": "true or false",
    "str": "text",
    "array": "a list",
    "object": "an object",
    "datetime": "a date",
    "null": "empty",
}


def record_type(fields: pa.Schema | pa.StructType, **overrides: Any) -> Any:
    """A msgspec struct type with these Arrow fields, all optional. `overrides` gives some of them another type."""
    members = []
    for field in fields:
        python_type = overrides.get(field.name, _python_type(field.type))
        members.append((field.name, python_type | None, None))
    return msgspec.defstruct("object", members, omit_defaults=True, gc=False)


def lenient_decoder(struct_type: Any) -> Callable[[bytes], Any]:
    """A decoder that ignores unknown keys, and reads `5`, `5.0` and `"5"` as one number, `1` and `"true"` as true."""
    decoder = msgspec.json.Decoder(struct_type, strict=False)

    def decode(text: bytes) -> Any:
        # Counting brackets is cheap, and rules out nearly every record.
        if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _nesting_depth(text) > MAX_DEPTH:
            raise ValueError(f"nested past the limit of {MAX_DEPTH} levels")
        return decoder.decode(without_nan(text).removeprefix(codecs.BOM_UTF8))

    return decode


def without_nan(text: bytes) -> bytes:
    """Python writes a missing number as NaN, which JSON does not allow."""
    return STRING_OR_NAN.sub(lambda token: token[1] or b"null", text) if b"NaN" in text else text


def explain(error: Exception) -> str:
    """Why a record could not be decoded, in plain words."""
    if isinstance(error, UnicodeError):
        return NOT_UTF8
    if missing := NO_FIELD.fullmatch(str(error)):
        return f"{missing['path'] or 'the record'} has no {missing['name']}"
    if wrong := WRONG_TYPE.fullmatch(str(error)):
        wanted = " or ".join(TYPE_NAMES.get(name, name) for name in wrong["wanted"].split(" | ") if name != "null")
        rest = f", and is {TYPE_NAMES.get(wrong['given'], wrong['given'])}" if wrong["given"] else wrong["bound"]
        return f"{wrong['path'] or 'the record'} must be {wanted}{rest}"
    return str(error)


def read_strictly(texts: pa.Array, schema: pa.Schema) -> pa.Table | None:
    """Parse all texts in one call. None unless each is a single object whose keys and types are the schema's."""
    # The texts lie end to end in one buffer, which is therefore JSON Lines already.
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    first_bytes = np.frombuffer(data, np.uint8)[bounds[:-1]]
    if (first_bytes != ord("{")).any():
        return None
    longest = int(np.diff(bounds).max())
    try:
        rows = pyarrow.json.read_json(
            pa.BufferReader(data[int(bounds[0]) : int(bounds[-1])]),
            pyarrow.json.ReadOptions(use_threads=False, block_size=max(MIN_BLOCK_BYTES, 2 * longest)),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        ).combine_chunks()
        rows.validate(full=True)  # The parser passes bad UTF-8 through.
    except pa.ArrowInvalid:
        return None
    return rows if len(rows) == len(texts) else None


def read_typed(rows: pa.Table, schema: pa.Schema) -> pa.Table | None:
    """The rows in the schema's types. None unless each value is of its field's kind already, and fits."""
    given = leaf_types(rows.schema)
    if any(
        _kind(given[path]) not in (None, _kind(wanted)) for path, wanted in leaf_types(schema).items() if path in given
    ):
        return None
    try:
        typed = conform(rows, schema)
        typed.validate(full=True)
    except pa.ArrowException:
        return None
    return typed


def _kind(arrow_type: pa.DataType) -> str | None:
    if pa.types.is_null(arrow_type):
        return None
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        return "number"
    return str(arrow_type).removeprefix("large_").removesuffix("_view")


def read_each(texts: pa.Array, schema: pa.Schema, decode: Callable[[bytes], Any]) -> tuple[pa.Table, np.ndarray]:
    """A row and a reason for each text. Where `decode` succeeds the reason is None; where it fails the row is null."""
    reasons = np.full(len(texts), None, object)
    few = len(texts) <= FEW_RECORDS
    tidy = partial(msgspec.to_builtins, builtin_types=[datetime]) if few else msgspec.json.encode
    tidied = []
    for index, text in enumerate(texts.to_pylist()):
        try:
            tidied.append(tidy(decode(text)))
        except (ValueError, msgspec.MsgspecError) as error:
            tidied.append(tidy({}))
            reasons[index] = explain(error)
    if few:
        return pa.Table.from_struct_array(pa.array(tidied, pa.struct(schema))), reasons
    rows = read_strictly(pa.array([text + b"\n" for text in tidied], pa.large_binary()), schema)
    assert rows is not None, "tidied records fit the schema"
    return rows, reasons


def _python_type(arrow_type: pa.DataType) -> Any:
    if pa.types.is_struct(arrow_type):
        return record_type(arrow_type)
    if pa.types.is_list(arrow_type):
        return GenericAlias(list, _python_type(arrow_type.value_type) | None)  # As Arrow's parser has it.
    if pa.types.is_integer(arrow_type):
        limit = 2 ** (arrow_type.bit_width - 1) - 1
        return Annotated[int, msgspec.Meta(ge=-limit, le=limit)]
    if pa.types.is_boolean(arrow_type):
        return bool
    return str


def _nesting_depth(text: bytes) -> int:
    outside_strings = np.frombuffer(JSON_STRING.sub(b"", text), np.uint8)
    opens = np.isin(outside_strings, list(b"{[")).astype(np.int8)
    closes = np.isin(outside_strings, list(b"}]")).astype(np.int8)
    return int((opens - closes).cumsum(dtype=np.int32).max(initial=0))
