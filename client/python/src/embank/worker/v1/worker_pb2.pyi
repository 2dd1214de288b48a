from embank.v1 import embank_pb2 as _embank_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Normalize(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NORMALIZE_UNSPECIFIED: _ClassVar[Normalize]
    NORMALIZE_NO: _ClassVar[Normalize]
    NORMALIZE_YES: _ClassVar[Normalize]
    NORMALIZE_BEFORE_CUT: _ClassVar[Normalize]
NORMALIZE_UNSPECIFIED: Normalize
NORMALIZE_NO: Normalize
NORMALIZE_YES: Normalize
NORMALIZE_BEFORE_CUT: Normalize

class EncodeRequest(_message.Message):
    __slots__ = ("load", "jobs", "views")
    LOAD_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    load: Load
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    views: _containers.RepeatedCompositeFieldContainer[ResolvedView]
    def __init__(self, load: _Optional[_Union[Load, _Mapping]] = ..., jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., views: _Optional[_Iterable[_Union[ResolvedView, _Mapping]]] = ...) -> None: ...

class EncodeResponse(_message.Message):
    __slots__ = ("loaded", "results", "device_error", "tokens")
    LOADED_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_ERROR_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    loaded: Loaded
    results: _containers.RepeatedCompositeFieldContainer[Result]
    device_error: str
    tokens: int
    def __init__(self, loaded: _Optional[_Union[Loaded, _Mapping]] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., device_error: _Optional[str] = ..., tokens: _Optional[int] = ...) -> None: ...

class Load(_message.Message):
    __slots__ = ("protocol_version", "directory", "factory", "precision", "fingerprint")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    FACTORY_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    directory: str
    factory: str
    precision: _embank_pb2.Precision
    fingerprint: str
    def __init__(self, protocol_version: _Optional[int] = ..., directory: _Optional[str] = ..., factory: _Optional[str] = ..., precision: _Optional[_Union[_embank_pb2.Precision, str]] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class Loaded(_message.Message):
    __slots__ = ("protocol_version", "fingerprint", "revision", "device", "credit_bytes", "description", "has_new_fingerprint")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    CREDIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    HAS_NEW_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    fingerprint: str
    revision: int
    device: str
    credit_bytes: int
    description: Description
    has_new_fingerprint: bool
    def __init__(self, protocol_version: _Optional[int] = ..., fingerprint: _Optional[str] = ..., revision: _Optional[int] = ..., device: _Optional[str] = ..., credit_bytes: _Optional[int] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., has_new_fingerprint: _Optional[bool] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("architecture", "unit", "layers", "width", "max_positions", "max_tokens", "pool", "prompt", "named_prompts", "normalize", "dimensions", "is_causal", "takes_task", "padding")
    class NamedPromptsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ARCHITECTURE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    MAX_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    NAMED_PROMPTS_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    IS_CAUSAL_FIELD_NUMBER: _ClassVar[int]
    TAKES_TASK_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    architecture: str
    unit: _embank_pb2.Level
    layers: int
    width: int
    max_positions: int
    max_tokens: int
    pool: _embank_pb2.Pool
    prompt: str
    named_prompts: _containers.ScalarMap[str, str]
    normalize: bool
    dimensions: int
    is_causal: bool
    takes_task: bool
    padding: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, architecture: _Optional[str] = ..., unit: _Optional[_Union[_embank_pb2.Level, str]] = ..., layers: _Optional[int] = ..., width: _Optional[int] = ..., max_positions: _Optional[int] = ..., max_tokens: _Optional[int] = ..., pool: _Optional[_Union[_embank_pb2.Pool, str]] = ..., prompt: _Optional[str] = ..., named_prompts: _Optional[_Mapping[str, str]] = ..., normalize: _Optional[bool] = ..., dimensions: _Optional[int] = ..., is_causal: _Optional[bool] = ..., takes_task: _Optional[bool] = ..., padding: _Optional[_Iterable[int]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("id", "input", "views")
    ID_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    id: int
    input: _embank_pb2.Input
    views: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, id: _Optional[int] = ..., input: _Optional[_Union[_embank_pb2.Input, _Mapping]] = ..., views: _Optional[_Iterable[int]] = ...) -> None: ...

class ResolvedView(_message.Message):
    __slots__ = ("format", "layers", "combine", "pools", "head", "normalize", "prompt", "max_tokens", "overflow", "precision", "stride", "fill_context", "special_tokens", "task", "padding", "final_norm")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    COMBINE_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OVERFLOW_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    FILL_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    FINAL_NORM_FIELD_NUMBER: _ClassVar[int]
    format: _embank_pb2.RowFormat
    layers: _containers.RepeatedScalarFieldContainer[int]
    combine: _embank_pb2.Combine
    pools: _containers.RepeatedScalarFieldContainer[_embank_pb2.Pool]
    head: bool
    normalize: Normalize
    prompt: str
    max_tokens: int
    overflow: _embank_pb2.Overflow
    precision: _embank_pb2.Precision
    stride: int
    fill_context: bool
    special_tokens: bool
    task: _embank_pb2.Task
    padding: _embank_pb2.Padding
    final_norm: bool
    def __init__(self, format: _Optional[_Union[_embank_pb2.RowFormat, _Mapping]] = ..., layers: _Optional[_Iterable[int]] = ..., combine: _Optional[_Union[_embank_pb2.Combine, str]] = ..., pools: _Optional[_Iterable[_Union[_embank_pb2.Pool, str]]] = ..., head: _Optional[bool] = ..., normalize: _Optional[_Union[Normalize, str]] = ..., prompt: _Optional[str] = ..., max_tokens: _Optional[int] = ..., overflow: _Optional[_Union[_embank_pb2.Overflow, str]] = ..., precision: _Optional[_Union[_embank_pb2.Precision, str]] = ..., stride: _Optional[int] = ..., fill_context: _Optional[bool] = ..., special_tokens: _Optional[bool] = ..., task: _Optional[_Union[_embank_pb2.Task, str]] = ..., padding: _Optional[_Union[_embank_pb2.Padding, str]] = ..., final_norm: _Optional[bool] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("id", "entries")
    ID_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    id: int
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    def __init__(self, id: _Optional[int] = ..., entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ...) -> None: ...

class Entry(_message.Message):
    __slots__ = ("error", "rows", "truncated", "computed_in", "values", "token_ids", "offsets", "word_ids", "empty_words", "scales", "type_ids")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    COMPUTED_IN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    TOKEN_IDS_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    WORD_IDS_FIELD_NUMBER: _ClassVar[int]
    EMPTY_WORDS_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    TYPE_IDS_FIELD_NUMBER: _ClassVar[int]
    error: _embank_pb2.Error
    rows: int
    truncated: bool
    computed_in: _embank_pb2.Dtype
    values: bytes
    token_ids: bytes
    offsets: bytes
    word_ids: bytes
    empty_words: bytes
    scales: bytes
    type_ids: bytes
    def __init__(self, error: _Optional[_Union[_embank_pb2.Error, _Mapping]] = ..., rows: _Optional[int] = ..., truncated: _Optional[bool] = ..., computed_in: _Optional[_Union[_embank_pb2.Dtype, str]] = ..., values: _Optional[bytes] = ..., token_ids: _Optional[bytes] = ..., offsets: _Optional[bytes] = ..., word_ids: _Optional[bytes] = ..., empty_words: _Optional[bytes] = ..., scales: _Optional[bytes] = ..., type_ids: _Optional[bytes] = ...) -> None: ...
