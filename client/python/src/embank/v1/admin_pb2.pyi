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
    __slots__ = ("omit_entries",)
    OMIT_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    omit_entries: bool
    def __init__(self, omit_entries: _Optional[bool] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[StoredModel]
    def __init__(self, models: _Optional[_Iterable[_Union[StoredModel, _Mapping]]] = ...) -> None: ...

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
    __slots__ = ("views", "models")
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedScalarFieldContainer[str]
    models: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, views: _Optional[_Iterable[str]] = ..., models: _Optional[_Iterable[str]] = ...) -> None: ...

class RemoveResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ("drop",)
    DROP_FIELD_NUMBER: _ClassVar[int]
    drop: bool
    def __init__(self, drop: _Optional[bool] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("views",)
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedCompositeFieldContainer[VerifiedView]
    def __init__(self, views: _Optional[_Iterable[_Union[VerifiedView, _Mapping]]] = ...) -> None: ...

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
    __slots__ = ("path",)
    PATH_FIELD_NUMBER: _ClassVar[int]
    path: str
    def __init__(self, path: _Optional[str] = ...) -> None: ...

class MergeResponse(_message.Message):
    __slots__ = ("added", "equal", "conflicts", "damaged")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    EQUAL_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    added: int
    equal: int
    conflicts: int
    damaged: int
    def __init__(self, added: _Optional[int] = ..., equal: _Optional[int] = ..., conflicts: _Optional[int] = ..., damaged: _Optional[int] = ...) -> None: ...
