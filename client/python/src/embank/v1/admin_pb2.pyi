from embank.v1 import embank_pb2 as _embank_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AddModelRequest(_message.Message):
    __slots__ = ("model", "working_directory", "dry_run", "binding", "device")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    WORKING_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    BINDING_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    model: str
    working_directory: str
    dry_run: bool
    binding: ModelBinding
    device: str
    def __init__(self, model: _Optional[str] = ..., working_directory: _Optional[str] = ..., dry_run: _Optional[bool] = ..., binding: _Optional[_Union[ModelBinding, _Mapping]] = ..., device: _Optional[str] = ...) -> None: ...

class AddModelResponse(_message.Message):
    __slots__ = ("model", "binding")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    BINDING_FIELD_NUMBER: _ClassVar[int]
    model: str
    binding: ModelBinding
    def __init__(self, model: _Optional[str] = ..., binding: _Optional[_Union[ModelBinding, _Mapping]] = ...) -> None: ...

class ModelBinding(_message.Message):
    __slots__ = ("name", "fingerprint", "view_name", "source", "working_directory", "spelling")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    VIEW_NAME_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WORKING_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    SPELLING_FIELD_NUMBER: _ClassVar[int]
    name: str
    fingerprint: str
    view_name: str
    source: str
    working_directory: str
    spelling: str
    def __init__(self, name: _Optional[str] = ..., fingerprint: _Optional[str] = ..., view_name: _Optional[str] = ..., source: _Optional[str] = ..., working_directory: _Optional[str] = ..., spelling: _Optional[str] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("omit_entries", "dataset")
    OMIT_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    omit_entries: bool
    dataset: str
    def __init__(self, omit_entries: _Optional[bool] = ..., dataset: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("models", "datasets")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[StoredModel]
    datasets: _containers.RepeatedCompositeFieldContainer[StoredDataset]
    def __init__(self, models: _Optional[_Iterable[_Union[StoredModel, _Mapping]]] = ..., datasets: _Optional[_Iterable[_Union[StoredDataset, _Mapping]]] = ...) -> None: ...

class StoredDataset(_message.Message):
    __slots__ = ("dataset", "bytes", "views", "replaced", "in_base", "error", "forms")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    IN_BASE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FORMS_FIELD_NUMBER: _ClassVar[int]
    dataset: _embank_pb2.Dataset
    bytes: int
    views: _containers.RepeatedCompositeFieldContainer[DatasetCoverage]
    replaced: bool
    in_base: bool
    error: str
    forms: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, dataset: _Optional[_Union[_embank_pb2.Dataset, _Mapping]] = ..., bytes: _Optional[int] = ..., views: _Optional[_Iterable[_Union[DatasetCoverage, _Mapping]]] = ..., replaced: _Optional[bool] = ..., in_base: _Optional[bool] = ..., error: _Optional[str] = ..., forms: _Optional[_Iterable[str]] = ...) -> None: ...

class DatasetCoverage(_message.Message):
    __slots__ = ("view", "rows", "bytes")
    VIEW_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    view: str
    rows: int
    bytes: int
    def __init__(self, view: _Optional[str] = ..., rows: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class StoredModel(_message.Message):
    __slots__ = ("fingerprint", "names", "earlier_names", "architecture", "views")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    EARLIER_NAMES_FIELD_NUMBER: _ClassVar[int]
    ARCHITECTURE_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    names: _containers.RepeatedScalarFieldContainer[str]
    earlier_names: _containers.RepeatedScalarFieldContainer[str]
    architecture: str
    views: _containers.RepeatedCompositeFieldContainer[StoredView]
    def __init__(self, fingerprint: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., earlier_names: _Optional[_Iterable[str]] = ..., architecture: _Optional[str] = ..., views: _Optional[_Iterable[_Union[StoredView, _Mapping]]] = ...) -> None: ...

class StoredView(_message.Message):
    __slots__ = ("id", "canonical_text", "entries", "bytes", "superseded", "in_base")
    ID_FIELD_NUMBER: _ClassVar[int]
    CANONICAL_TEXT_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    SUPERSEDED_FIELD_NUMBER: _ClassVar[int]
    IN_BASE_FIELD_NUMBER: _ClassVar[int]
    id: str
    canonical_text: str
    entries: int
    bytes: int
    superseded: bool
    in_base: bool
    def __init__(self, id: _Optional[str] = ..., canonical_text: _Optional[str] = ..., entries: _Optional[int] = ..., bytes: _Optional[int] = ..., superseded: _Optional[bool] = ..., in_base: _Optional[bool] = ...) -> None: ...

class RemoveRequest(_message.Message):
    __slots__ = ("views", "models", "datasets", "replaced_datasets")
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    REPLACED_DATASETS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedScalarFieldContainer[str]
    models: _containers.RepeatedScalarFieldContainer[str]
    datasets: _containers.RepeatedScalarFieldContainer[str]
    replaced_datasets: bool
    def __init__(self, views: _Optional[_Iterable[str]] = ..., models: _Optional[_Iterable[str]] = ..., datasets: _Optional[_Iterable[str]] = ..., replaced_datasets: _Optional[bool] = ...) -> None: ...

class RemoveResponse(_message.Message):
    __slots__ = ("entries", "bytes")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    entries: int
    bytes: int
    def __init__(self, entries: _Optional[int] = ..., bytes: _Optional[int] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ("drop",)
    DROP_FIELD_NUMBER: _ClassVar[int]
    drop: bool
    def __init__(self, drop: _Optional[bool] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("views", "datasets", "damaged_datasets")
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_DATASETS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedCompositeFieldContainer[VerifiedView]
    datasets: _containers.RepeatedScalarFieldContainer[str]
    damaged_datasets: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, views: _Optional[_Iterable[_Union[VerifiedView, _Mapping]]] = ..., datasets: _Optional[_Iterable[str]] = ..., damaged_datasets: _Optional[_Iterable[str]] = ...) -> None: ...

class VerifiedView(_message.Message):
    __slots__ = ("id", "entries", "damaged", "damaged_tables", "recovered")
    ID_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_TABLES_FIELD_NUMBER: _ClassVar[int]
    RECOVERED_FIELD_NUMBER: _ClassVar[int]
    id: str
    entries: int
    damaged: int
    damaged_tables: bool
    recovered: int
    def __init__(self, id: _Optional[str] = ..., entries: _Optional[int] = ..., damaged: _Optional[int] = ..., damaged_tables: _Optional[bool] = ..., recovered: _Optional[int] = ...) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = ("path",)
    PATH_FIELD_NUMBER: _ClassVar[int]
    path: str
    def __init__(self, path: _Optional[str] = ...) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MergeRequest(_message.Message):
    __slots__ = ("path", "dataset", "views")
    PATH_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    path: str
    dataset: str
    views: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, path: _Optional[str] = ..., dataset: _Optional[str] = ..., views: _Optional[_Iterable[str]] = ...) -> None: ...

class MergeResponse(_message.Message):
    __slots__ = ("added", "equal", "conflicts", "damaged", "datasets", "conflicting_datasets", "damaged_datasets")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    EQUAL_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    DATASETS_FIELD_NUMBER: _ClassVar[int]
    CONFLICTING_DATASETS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_DATASETS_FIELD_NUMBER: _ClassVar[int]
    added: int
    equal: int
    conflicts: int
    damaged: int
    datasets: _containers.RepeatedScalarFieldContainer[str]
    conflicting_datasets: _containers.RepeatedScalarFieldContainer[str]
    damaged_datasets: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, added: _Optional[int] = ..., equal: _Optional[int] = ..., conflicts: _Optional[int] = ..., damaged: _Optional[int] = ..., datasets: _Optional[_Iterable[str]] = ..., conflicting_datasets: _Optional[_Iterable[str]] = ..., damaged_datasets: _Optional[_Iterable[str]] = ...) -> None: ...

class DefineDatasetRequest(_message.Message):
    __slots__ = ("header", "inputs", "texts", "words", "continues", "columns", "is_last")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    IS_LAST_FIELD_NUMBER: _ClassVar[int]
    header: DatasetHeader
    inputs: _containers.RepeatedCompositeFieldContainer[_embank_pb2.Input]
    texts: _containers.RepeatedScalarFieldContainer[str]
    words: _containers.RepeatedCompositeFieldContainer[_embank_pb2.Words]
    continues: bytes
    columns: _containers.RepeatedCompositeFieldContainer[_embank_pb2.ColumnData]
    is_last: bool
    def __init__(self, header: _Optional[_Union[DatasetHeader, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[_embank_pb2.Input, _Mapping]]] = ..., texts: _Optional[_Iterable[str]] = ..., words: _Optional[_Iterable[_Union[_embank_pb2.Words, _Mapping]]] = ..., continues: _Optional[bytes] = ..., columns: _Optional[_Iterable[_Union[_embank_pb2.ColumnData, _Mapping]]] = ..., is_last: _Optional[bool] = ...) -> None: ...

class DatasetHeader(_message.Message):
    __slots__ = ("name", "columns", "has_documents", "context_limit")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HAS_DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_LIMIT_FIELD_NUMBER: _ClassVar[int]
    name: str
    columns: _containers.RepeatedCompositeFieldContainer[_embank_pb2.DatasetColumn]
    has_documents: bool
    context_limit: int
    def __init__(self, name: _Optional[str] = ..., columns: _Optional[_Iterable[_Union[_embank_pb2.DatasetColumn, _Mapping]]] = ..., has_documents: _Optional[bool] = ..., context_limit: _Optional[int] = ...) -> None: ...

class DefineDatasetResponse(_message.Message):
    __slots__ = ("dataset",)
    DATASET_FIELD_NUMBER: _ClassVar[int]
    dataset: _embank_pb2.Dataset
    def __init__(self, dataset: _Optional[_Union[_embank_pb2.Dataset, _Mapping]] = ...) -> None: ...

class ReadInputsRequest(_message.Message):
    __slots__ = ("rows", "views", "context")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    rows: _embank_pb2.DatasetRows
    views: _containers.RepeatedScalarFieldContainer[str]
    context: int
    def __init__(self, rows: _Optional[_Union[_embank_pb2.DatasetRows, _Mapping]] = ..., views: _Optional[_Iterable[str]] = ..., context: _Optional[int] = ...) -> None: ...

class ReadInputsResponse(_message.Message):
    __slots__ = ("inputs", "words", "columns", "entries")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[_embank_pb2.Input]
    words: _containers.RepeatedCompositeFieldContainer[_embank_pb2.Words]
    columns: _containers.RepeatedCompositeFieldContainer[_embank_pb2.ColumnData]
    entries: _containers.RepeatedCompositeFieldContainer[PlainEntry]
    def __init__(self, inputs: _Optional[_Iterable[_Union[_embank_pb2.Input, _Mapping]]] = ..., words: _Optional[_Iterable[_Union[_embank_pb2.Words, _Mapping]]] = ..., columns: _Optional[_Iterable[_Union[_embank_pb2.ColumnData, _Mapping]]] = ..., entries: _Optional[_Iterable[_Union[PlainEntry, _Mapping]]] = ...) -> None: ...

class PlainEntry(_message.Message):
    __slots__ = ("is_missing", "rows", "truncated", "values", "token_ids", "offsets", "word_ids", "type_ids")
    IS_MISSING_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    TOKEN_IDS_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    WORD_IDS_FIELD_NUMBER: _ClassVar[int]
    TYPE_IDS_FIELD_NUMBER: _ClassVar[int]
    is_missing: bool
    rows: int
    truncated: bool
    values: bytes
    token_ids: bytes
    offsets: bytes
    word_ids: bytes
    type_ids: bytes
    def __init__(self, is_missing: _Optional[bool] = ..., rows: _Optional[int] = ..., truncated: _Optional[bool] = ..., values: _Optional[bytes] = ..., token_ids: _Optional[bytes] = ..., offsets: _Optional[bytes] = ..., word_ids: _Optional[bytes] = ..., type_ids: _Optional[bytes] = ...) -> None: ...

class ImportRequest(_message.Message):
    __slots__ = ("view", "inputs", "entries", "dataset", "is_last")
    VIEW_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    IS_LAST_FIELD_NUMBER: _ClassVar[int]
    view: _embank_pb2.View
    inputs: _containers.RepeatedCompositeFieldContainer[_embank_pb2.Input]
    entries: _containers.RepeatedCompositeFieldContainer[PlainEntry]
    dataset: DefineDatasetRequest
    is_last: bool
    def __init__(self, view: _Optional[_Union[_embank_pb2.View, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[_embank_pb2.Input, _Mapping]]] = ..., entries: _Optional[_Iterable[_Union[PlainEntry, _Mapping]]] = ..., dataset: _Optional[_Union[DefineDatasetRequest, _Mapping]] = ..., is_last: _Optional[bool] = ...) -> None: ...

class ImportResponse(_message.Message):
    __slots__ = ("added", "kept", "dataset")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    added: int
    kept: int
    dataset: _embank_pb2.Dataset
    def __init__(self, added: _Optional[int] = ..., kept: _Optional[int] = ..., dataset: _Optional[_Union[_embank_pb2.Dataset, _Mapping]] = ...) -> None: ...
