from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Level(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LEVEL_UNSPECIFIED: _ClassVar[Level]
    LEVEL_SENTENCE: _ClassVar[Level]
    LEVEL_TOKEN: _ClassVar[Level]
    LEVEL_WORD: _ClassVar[Level]

class Combine(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COMBINE_UNSPECIFIED: _ClassVar[Combine]
    COMBINE_CONCAT: _ClassVar[Combine]
    COMBINE_MEAN: _ClassVar[Combine]

class Pool(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    POOL_UNSPECIFIED: _ClassVar[Pool]
    POOL_MEAN: _ClassVar[Pool]
    POOL_CLS: _ClassVar[Pool]
    POOL_MAX: _ClassVar[Pool]
    POOL_LAST: _ClassVar[Pool]
    POOL_POOLER: _ClassVar[Pool]
    POOL_FIRST: _ClassVar[Pool]
    POOL_FIRST_LAST: _ClassVar[Pool]
    POOL_MEAN_SQRT_LENGTH: _ClassVar[Pool]
    POOL_WEIGHTED_MEAN: _ClassVar[Pool]

class Overflow(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OVERFLOW_UNSPECIFIED: _ClassVar[Overflow]
    OVERFLOW_TRUNCATE: _ClassVar[Overflow]
    OVERFLOW_WINDOW: _ClassVar[Overflow]
    OVERFLOW_ERROR: _ClassVar[Overflow]

class Dtype(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DTYPE_UNSPECIFIED: _ClassVar[Dtype]
    DTYPE_FLOAT32: _ClassVar[Dtype]
    DTYPE_FLOAT16: _ClassVar[Dtype]
    DTYPE_BFLOAT16: _ClassVar[Dtype]
    DTYPE_INT8: _ClassVar[Dtype]

class Precision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PRECISION_UNSPECIFIED: _ClassVar[Precision]
    PRECISION_AUTO: _ClassVar[Precision]
    PRECISION_FLOAT32: _ClassVar[Precision]
    PRECISION_INT8: _ClassVar[Precision]
    PRECISION_BFLOAT16: _ClassVar[Precision]

class Padding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PADDING_UNSPECIFIED: _ClassVar[Padding]
    PADDING_NONE: _ClassVar[Padding]
    PADDING_UNMASKED: _ClassVar[Padding]
    PADDING_MASKED: _ClassVar[Padding]

class Task(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_UNSPECIFIED: _ClassVar[Task]
    TASK_QUERY: _ClassVar[Task]
    TASK_DOCUMENT: _ClassVar[Task]

class ColumnType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COLUMN_TYPE_UNSPECIFIED: _ClassVar[ColumnType]
    COLUMN_TYPE_INT64: _ClassVar[ColumnType]
    COLUMN_TYPE_FLOAT64: _ClassVar[ColumnType]
    COLUMN_TYPE_BOOL: _ClassVar[ColumnType]
    COLUMN_TYPE_TEXT: _ClassVar[ColumnType]
LEVEL_UNSPECIFIED: Level
LEVEL_SENTENCE: Level
LEVEL_TOKEN: Level
LEVEL_WORD: Level
COMBINE_UNSPECIFIED: Combine
COMBINE_CONCAT: Combine
COMBINE_MEAN: Combine
POOL_UNSPECIFIED: Pool
POOL_MEAN: Pool
POOL_CLS: Pool
POOL_MAX: Pool
POOL_LAST: Pool
POOL_POOLER: Pool
POOL_FIRST: Pool
POOL_FIRST_LAST: Pool
POOL_MEAN_SQRT_LENGTH: Pool
POOL_WEIGHTED_MEAN: Pool
OVERFLOW_UNSPECIFIED: Overflow
OVERFLOW_TRUNCATE: Overflow
OVERFLOW_WINDOW: Overflow
OVERFLOW_ERROR: Overflow
DTYPE_UNSPECIFIED: Dtype
DTYPE_FLOAT32: Dtype
DTYPE_FLOAT16: Dtype
DTYPE_BFLOAT16: Dtype
DTYPE_INT8: Dtype
PRECISION_UNSPECIFIED: Precision
PRECISION_AUTO: Precision
PRECISION_FLOAT32: Precision
PRECISION_INT8: Precision
PRECISION_BFLOAT16: Precision
PADDING_UNSPECIFIED: Padding
PADDING_NONE: Padding
PADDING_UNMASKED: Padding
PADDING_MASKED: Padding
TASK_UNSPECIFIED: Task
TASK_QUERY: Task
TASK_DOCUMENT: Task
COLUMN_TYPE_UNSPECIFIED: ColumnType
COLUMN_TYPE_INT64: ColumnType
COLUMN_TYPE_FLOAT64: ColumnType
COLUMN_TYPE_BOOL: ColumnType
COLUMN_TYPE_TEXT: ColumnType

class View(_message.Message):
    __slots__ = ("model", "level", "layers", "all_layers", "combine", "pool", "normalize", "prompt", "prompt_name", "dimensions", "max_tokens", "overflow", "dtype", "precision", "stride", "context", "fill_context", "special_tokens", "tokens_only", "task", "padding", "final_norm")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    ALL_LAYERS_FIELD_NUMBER: _ClassVar[int]
    COMBINE_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    PROMPT_NAME_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OVERFLOW_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    FILL_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_ONLY_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    FINAL_NORM_FIELD_NUMBER: _ClassVar[int]
    model: str
    level: Level
    layers: _containers.RepeatedScalarFieldContainer[int]
    all_layers: bool
    combine: Combine
    pool: Pool
    normalize: bool
    prompt: str
    prompt_name: str
    dimensions: int
    max_tokens: int
    overflow: Overflow
    dtype: Dtype
    precision: Precision
    stride: int
    context: int
    fill_context: bool
    special_tokens: bool
    tokens_only: bool
    task: Task
    padding: Padding
    final_norm: bool
    def __init__(self, model: _Optional[str] = ..., level: _Optional[_Union[Level, str]] = ..., layers: _Optional[_Iterable[int]] = ..., all_layers: _Optional[bool] = ..., combine: _Optional[_Union[Combine, str]] = ..., pool: _Optional[_Union[Pool, str]] = ..., normalize: _Optional[bool] = ..., prompt: _Optional[str] = ..., prompt_name: _Optional[str] = ..., dimensions: _Optional[int] = ..., max_tokens: _Optional[int] = ..., overflow: _Optional[_Union[Overflow, str]] = ..., dtype: _Optional[_Union[Dtype, str]] = ..., precision: _Optional[_Union[Precision, str]] = ..., stride: _Optional[int] = ..., context: _Optional[int] = ..., fill_context: _Optional[bool] = ..., special_tokens: _Optional[bool] = ..., tokens_only: _Optional[bool] = ..., task: _Optional[_Union[Task, str]] = ..., padding: _Optional[_Union[Padding, str]] = ..., final_norm: _Optional[bool] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("text", "words", "pair", "token_ids")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    PAIR_FIELD_NUMBER: _ClassVar[int]
    TOKEN_IDS_FIELD_NUMBER: _ClassVar[int]
    text: str
    words: Words
    pair: TextPair
    token_ids: TokenIds
    def __init__(self, text: _Optional[str] = ..., words: _Optional[_Union[Words, _Mapping]] = ..., pair: _Optional[_Union[TextPair, _Mapping]] = ..., token_ids: _Optional[_Union[TokenIds, _Mapping]] = ...) -> None: ...

class Words(_message.Message):
    __slots__ = ("words", "left", "right")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedScalarFieldContainer[str]
    left: _containers.RepeatedScalarFieldContainer[str]
    right: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, words: _Optional[_Iterable[str]] = ..., left: _Optional[_Iterable[str]] = ..., right: _Optional[_Iterable[str]] = ...) -> None: ...

class TextPair(_message.Message):
    __slots__ = ("first", "second")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    first: str
    second: str
    def __init__(self, first: _Optional[str] = ..., second: _Optional[str] = ...) -> None: ...

class TokenIds(_message.Message):
    __slots__ = ("ids", "type_ids")
    IDS_FIELD_NUMBER: _ClassVar[int]
    TYPE_IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    type_ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ..., type_ids: _Optional[_Iterable[int]] = ...) -> None: ...

class ResolveViewRequest(_message.Message):
    __slots__ = ("view",)
    VIEW_FIELD_NUMBER: _ClassVar[int]
    view: View
    def __init__(self, view: _Optional[_Union[View, _Mapping]] = ...) -> None: ...

class ResolveViewResponse(_message.Message):
    __slots__ = ("model", "id", "canonical_text", "format", "context", "full_width", "task_max_tokens", "padded_rows", "unknown_id")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    CANONICAL_TEXT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    FULL_WIDTH_FIELD_NUMBER: _ClassVar[int]
    TASK_MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PADDED_ROWS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_ID_FIELD_NUMBER: _ClassVar[int]
    model: str
    id: str
    canonical_text: str
    format: RowFormat
    context: int
    full_width: int
    task_max_tokens: int
    padded_rows: int
    unknown_id: int
    def __init__(self, model: _Optional[str] = ..., id: _Optional[str] = ..., canonical_text: _Optional[str] = ..., format: _Optional[_Union[RowFormat, _Mapping]] = ..., context: _Optional[int] = ..., full_width: _Optional[int] = ..., task_max_tokens: _Optional[int] = ..., padded_rows: _Optional[int] = ..., unknown_id: _Optional[int] = ...) -> None: ...

class RowFormat(_message.Message):
    __slots__ = ("level", "dtype", "width")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    level: Level
    dtype: Dtype
    width: int
    def __init__(self, level: _Optional[_Union[Level, str]] = ..., dtype: _Optional[_Union[Dtype, str]] = ..., width: _Optional[int] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ("views", "inputs", "omit_columns", "only_stored", "omit_truncated", "with_keys", "only_hits", "keys", "texts", "max_bytes", "rows")
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OMIT_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ONLY_STORED_FIELD_NUMBER: _ClassVar[int]
    OMIT_TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    WITH_KEYS_FIELD_NUMBER: _ClassVar[int]
    ONLY_HITS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    MAX_BYTES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedCompositeFieldContainer[View]
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    omit_columns: bool
    only_stored: bool
    omit_truncated: bool
    with_keys: bool
    only_hits: bool
    keys: _containers.RepeatedScalarFieldContainer[bytes]
    texts: _containers.RepeatedScalarFieldContainer[str]
    max_bytes: int
    rows: DatasetRows
    def __init__(self, views: _Optional[_Iterable[_Union[View, _Mapping]]] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., omit_columns: _Optional[bool] = ..., only_stored: _Optional[bool] = ..., omit_truncated: _Optional[bool] = ..., with_keys: _Optional[bool] = ..., only_hits: _Optional[bool] = ..., keys: _Optional[_Iterable[bytes]] = ..., texts: _Optional[_Iterable[str]] = ..., max_bytes: _Optional[int] = ..., rows: _Optional[_Union[DatasetRows, _Mapping]] = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ("view", "entries", "token_ids", "offsets", "word_ids", "empty_words", "scales", "type_ids", "column", "values")
    VIEW_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    TOKEN_IDS_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    WORD_IDS_FIELD_NUMBER: _ClassVar[int]
    EMPTY_WORDS_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    TYPE_IDS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    view: int
    entries: Entries
    token_ids: bytes
    offsets: bytes
    word_ids: bytes
    empty_words: bytes
    scales: bytes
    type_ids: bytes
    column: ColumnData
    values: bytes
    def __init__(self, view: _Optional[int] = ..., entries: _Optional[_Union[Entries, _Mapping]] = ..., token_ids: _Optional[bytes] = ..., offsets: _Optional[bytes] = ..., word_ids: _Optional[bytes] = ..., empty_words: _Optional[bytes] = ..., scales: _Optional[bytes] = ..., type_ids: _Optional[bytes] = ..., column: _Optional[_Union[ColumnData, _Mapping]] = ..., values: _Optional[bytes] = ...) -> None: ...

class Entries(_message.Message):
    __slots__ = ("format", "lengths", "computed", "truncated", "errors", "keys")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    COMPUTED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    format: RowFormat
    lengths: _containers.RepeatedScalarFieldContainer[int]
    computed: _containers.RepeatedScalarFieldContainer[int]
    truncated: _containers.RepeatedScalarFieldContainer[int]
    errors: _containers.RepeatedCompositeFieldContainer[InputError]
    keys: bytes
    def __init__(self, format: _Optional[_Union[RowFormat, _Mapping]] = ..., lengths: _Optional[_Iterable[int]] = ..., computed: _Optional[_Iterable[int]] = ..., truncated: _Optional[_Iterable[int]] = ..., errors: _Optional[_Iterable[_Union[InputError, _Mapping]]] = ..., keys: _Optional[bytes] = ...) -> None: ...

class InputError(_message.Message):
    __slots__ = ("position", "error")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    position: int
    error: Error
    def __init__(self, position: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message", "busy")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    busy: bool
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ..., busy: _Optional[bool] = ...) -> None: ...

class Dataset(_message.Message):
    __slots__ = ("name", "id", "rows", "columns")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    name: str
    id: str
    rows: int
    columns: _containers.RepeatedCompositeFieldContainer[DatasetColumn]
    def __init__(self, name: _Optional[str] = ..., id: _Optional[str] = ..., rows: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[DatasetColumn, _Mapping]]] = ...) -> None: ...

class DatasetColumn(_message.Message):
    __slots__ = ("name", "type", "is_list", "has_nulls")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    IS_LIST_FIELD_NUMBER: _ClassVar[int]
    HAS_NULLS_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: ColumnType
    is_list: bool
    has_nulls: bool
    def __init__(self, name: _Optional[str] = ..., type: _Optional[_Union[ColumnType, str]] = ..., is_list: _Optional[bool] = ..., has_nulls: _Optional[bool] = ...) -> None: ...

class ColumnData(_message.Message):
    __slots__ = ("column", "values", "text_sizes", "list_lengths", "nulls")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    TEXT_SIZES_FIELD_NUMBER: _ClassVar[int]
    LIST_LENGTHS_FIELD_NUMBER: _ClassVar[int]
    NULLS_FIELD_NUMBER: _ClassVar[int]
    column: int
    values: bytes
    text_sizes: bytes
    list_lengths: bytes
    nulls: bytes
    def __init__(self, column: _Optional[int] = ..., values: _Optional[bytes] = ..., text_sizes: _Optional[bytes] = ..., list_lengths: _Optional[bytes] = ..., nulls: _Optional[bytes] = ...) -> None: ...

class DatasetRows(_message.Message):
    __slots__ = ("dataset", "positions", "columns")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    positions: _containers.RepeatedScalarFieldContainer[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, dataset: _Optional[str] = ..., positions: _Optional[_Iterable[int]] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

class ListDatasetsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDatasetsResponse(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class ReadDatasetRequest(_message.Message):
    __slots__ = ("rows", "with_lengths")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    WITH_LENGTHS_FIELD_NUMBER: _ClassVar[int]
    rows: DatasetRows
    with_lengths: bool
    def __init__(self, rows: _Optional[_Union[DatasetRows, _Mapping]] = ..., with_lengths: _Optional[bool] = ...) -> None: ...

class ReadDatasetResponse(_message.Message):
    __slots__ = ("dataset", "rows", "columns", "lengths")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    dataset: Dataset
    rows: int
    columns: _containers.RepeatedCompositeFieldContainer[ColumnData]
    lengths: bytes
    def __init__(self, dataset: _Optional[_Union[Dataset, _Mapping]] = ..., rows: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[ColumnData, _Mapping]]] = ..., lengths: _Optional[bytes] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("version", "instance", "pid", "models", "worker_pid", "worker_starts", "hits", "misses", "computed", "damaged", "local_socket", "model_loads", "max_loaded", "worker_error", "queued", "tokens", "workers", "store_bytes", "store_full", "uptime_seconds", "store_error")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    WORKER_PID_FIELD_NUMBER: _ClassVar[int]
    WORKER_STARTS_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    MISSES_FIELD_NUMBER: _ClassVar[int]
    COMPUTED_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    LOCAL_SOCKET_FIELD_NUMBER: _ClassVar[int]
    MODEL_LOADS_FIELD_NUMBER: _ClassVar[int]
    MAX_LOADED_FIELD_NUMBER: _ClassVar[int]
    WORKER_ERROR_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    STORE_BYTES_FIELD_NUMBER: _ClassVar[int]
    STORE_FULL_FIELD_NUMBER: _ClassVar[int]
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STORE_ERROR_FIELD_NUMBER: _ClassVar[int]
    version: str
    instance: str
    pid: int
    models: _containers.RepeatedScalarFieldContainer[str]
    worker_pid: int
    worker_starts: int
    hits: int
    misses: int
    computed: int
    damaged: int
    local_socket: str
    model_loads: int
    max_loaded: int
    worker_error: str
    queued: int
    tokens: int
    workers: int
    store_bytes: int
    store_full: bool
    uptime_seconds: int
    store_error: str
    def __init__(self, version: _Optional[str] = ..., instance: _Optional[str] = ..., pid: _Optional[int] = ..., models: _Optional[_Iterable[str]] = ..., worker_pid: _Optional[int] = ..., worker_starts: _Optional[int] = ..., hits: _Optional[int] = ..., misses: _Optional[int] = ..., computed: _Optional[int] = ..., damaged: _Optional[int] = ..., local_socket: _Optional[str] = ..., model_loads: _Optional[int] = ..., max_loaded: _Optional[int] = ..., worker_error: _Optional[str] = ..., queued: _Optional[int] = ..., tokens: _Optional[int] = ..., workers: _Optional[int] = ..., store_bytes: _Optional[int] = ..., store_full: _Optional[bool] = ..., uptime_seconds: _Optional[int] = ..., store_error: _Optional[str] = ...) -> None: ...
