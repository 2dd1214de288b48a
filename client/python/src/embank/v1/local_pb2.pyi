from embank.v1 import admin_pb2 as _admin_pb2
from embank.v1 import embank_pb2 as _embank_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LocalRequest(_message.Message):
    __slots__ = ("get", "resolve_view", "get_status", "list_datasets", "read_dataset", "add_model", "read_inputs", "define_dataset", "slot")
    GET_FIELD_NUMBER: _ClassVar[int]
    RESOLVE_VIEW_FIELD_NUMBER: _ClassVar[int]
    GET_STATUS_FIELD_NUMBER: _ClassVar[int]
    LIST_DATASETS_FIELD_NUMBER: _ClassVar[int]
    READ_DATASET_FIELD_NUMBER: _ClassVar[int]
    ADD_MODEL_FIELD_NUMBER: _ClassVar[int]
    READ_INPUTS_FIELD_NUMBER: _ClassVar[int]
    DEFINE_DATASET_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    get: _embank_pb2.GetRequest
    resolve_view: _embank_pb2.ResolveViewRequest
    get_status: _embank_pb2.GetStatusRequest
    list_datasets: _embank_pb2.ListDatasetsRequest
    read_dataset: _embank_pb2.ReadDatasetRequest
    add_model: _admin_pb2.AddModelRequest
    read_inputs: _admin_pb2.ReadInputsRequest
    define_dataset: _admin_pb2.DefineDatasetRequest
    slot: SlotOffer
    def __init__(self, get: _Optional[_Union[_embank_pb2.GetRequest, _Mapping]] = ..., resolve_view: _Optional[_Union[_embank_pb2.ResolveViewRequest, _Mapping]] = ..., get_status: _Optional[_Union[_embank_pb2.GetStatusRequest, _Mapping]] = ..., list_datasets: _Optional[_Union[_embank_pb2.ListDatasetsRequest, _Mapping]] = ..., read_dataset: _Optional[_Union[_embank_pb2.ReadDatasetRequest, _Mapping]] = ..., add_model: _Optional[_Union[_admin_pb2.AddModelRequest, _Mapping]] = ..., read_inputs: _Optional[_Union[_admin_pb2.ReadInputsRequest, _Mapping]] = ..., define_dataset: _Optional[_Union[_admin_pb2.DefineDatasetRequest, _Mapping]] = ..., slot: _Optional[_Union[SlotOffer, _Mapping]] = ...) -> None: ...

class SlotOffer(_message.Message):
    __slots__ = ("slot", "replace", "padded", "pad_to", "batch_sizes")
    SLOT_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    PADDED_FIELD_NUMBER: _ClassVar[int]
    PAD_TO_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZES_FIELD_NUMBER: _ClassVar[int]
    slot: int
    replace: bool
    padded: bool
    pad_to: int
    batch_sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, slot: _Optional[int] = ..., replace: _Optional[bool] = ..., padded: _Optional[bool] = ..., pad_to: _Optional[int] = ..., batch_sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class LocalResponse(_message.Message):
    __slots__ = ("last", "error", "placements", "new_slot_bytes", "resolve_view", "get_status", "add_model", "list_datasets", "read_dataset", "read_inputs", "define_dataset", "get")
    LAST_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    PLACEMENTS_FIELD_NUMBER: _ClassVar[int]
    NEW_SLOT_BYTES_FIELD_NUMBER: _ClassVar[int]
    RESOLVE_VIEW_FIELD_NUMBER: _ClassVar[int]
    GET_STATUS_FIELD_NUMBER: _ClassVar[int]
    ADD_MODEL_FIELD_NUMBER: _ClassVar[int]
    LIST_DATASETS_FIELD_NUMBER: _ClassVar[int]
    READ_DATASET_FIELD_NUMBER: _ClassVar[int]
    READ_INPUTS_FIELD_NUMBER: _ClassVar[int]
    DEFINE_DATASET_FIELD_NUMBER: _ClassVar[int]
    GET_FIELD_NUMBER: _ClassVar[int]
    last: bool
    error: _embank_pb2.Error
    placements: _containers.RepeatedCompositeFieldContainer[Placement]
    new_slot_bytes: int
    resolve_view: _embank_pb2.ResolveViewResponse
    get_status: _embank_pb2.GetStatusResponse
    add_model: _admin_pb2.AddModelResponse
    list_datasets: _embank_pb2.ListDatasetsResponse
    read_dataset: _embank_pb2.ReadDatasetResponse
    read_inputs: _admin_pb2.ReadInputsResponse
    define_dataset: _admin_pb2.DefineDatasetResponse
    get: _embank_pb2.GetResponse
    def __init__(self, last: _Optional[bool] = ..., error: _Optional[_Union[_embank_pb2.Error, _Mapping]] = ..., placements: _Optional[_Iterable[_Union[Placement, _Mapping]]] = ..., new_slot_bytes: _Optional[int] = ..., resolve_view: _Optional[_Union[_embank_pb2.ResolveViewResponse, _Mapping]] = ..., get_status: _Optional[_Union[_embank_pb2.GetStatusResponse, _Mapping]] = ..., add_model: _Optional[_Union[_admin_pb2.AddModelResponse, _Mapping]] = ..., list_datasets: _Optional[_Union[_embank_pb2.ListDatasetsResponse, _Mapping]] = ..., read_dataset: _Optional[_Union[_embank_pb2.ReadDatasetResponse, _Mapping]] = ..., read_inputs: _Optional[_Union[_admin_pb2.ReadInputsResponse, _Mapping]] = ..., define_dataset: _Optional[_Union[_admin_pb2.DefineDatasetResponse, _Mapping]] = ..., get: _Optional[_Union[_embank_pb2.GetResponse, _Mapping]] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("offset", "size", "padded_rows")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    PADDED_ROWS_FIELD_NUMBER: _ClassVar[int]
    offset: int
    size: int
    padded_rows: int
    def __init__(self, offset: _Optional[int] = ..., size: _Optional[int] = ..., padded_rows: _Optional[int] = ...) -> None: ...
