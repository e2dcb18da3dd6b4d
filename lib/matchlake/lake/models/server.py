"""What a game provides so that its models can be served on plain records, with no Spark."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import msgspec

from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.plugins import Plugin, Plugins

# A record, or several. Each is a dictionary or its JSON; several may also be a pandas frame or an Arrow table.
type Records = Any


class Server(ABC):
    """A model that is loaded, and ready to answer."""

    # The columns of `answers`' records and of its answers, with MLflow's name for each one's type, or `any`.
    inputs: ClassVar[dict[str, str]]
    required_inputs: ClassVar[tuple[str, ...]] = ()
    outputs: ClassVar[dict[str, str]]

    stored: StoredModel

    @classmethod
    @abstractmethod
    def load(cls, lake: LakeFolder, stored: StoredModel, suite: dict[str, Any] | None = None) -> Self:
        """Whatever it needs of the lake is read now. `suite` is a validity suite, for records that ingest takes too."""

    @classmethod
    @abstractmethod
    def load_exported(cls, stored: StoredModel, plugins: Plugins) -> Self:
        """From a copy of the model's folder that also has its `further_files`."""

    @property
    def id(self) -> str:
        return self.stored.id

    def __repr__(self) -> str:
        return f"<{self.stored.game} model {self.id}>"

    @abstractmethod
    def answers(self, records: Records) -> dict[str, Any]:
        """The columns of `outputs`, each with a value for each record."""

    @abstractmethod
    def example(self) -> dict[str, Any]:
        """A record that it can answer."""

    def further_files(self) -> dict[str, bytes]:
        """What `load` was given or has read, beside the model's own files."""
        return {}

    def libraries(self) -> set[str]:
        """The modules that it imports, beside those that every server does."""
        return set()

    def plugins(self) -> set[Plugin]:
        return set()


def json_texts(records: Records) -> list[bytes]:
    """Each record as one line of JSON."""
    if hasattr(records, "to_pylist"):
        records = records.to_pylist()
    elif hasattr(records, "iterrows"):
        records = records.to_dict("records")
    elif isinstance(records, Mapping | str | bytes) or not isinstance(records, Iterable):
        records = [records]
    return [_json_text(record) + b"\n" for record in records]


def _json_text(record: Any) -> bytes:
    if isinstance(record, str | bytes):
        text = record.encode(errors="surrogatepass") if isinstance(record, str) else record
        return b" ".join(text.strip().splitlines())
    return msgspec.json.encode(record, enc_hook=_as_built_in)


def _as_built_in(value: Any) -> Any:
    """pandas and numpy have their own numbers, lists, times and nulls."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return None if str(value) in ("<NA>", "NaT") else str(value)
