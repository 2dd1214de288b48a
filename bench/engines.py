"""ONNX Runtime, OpenVINO and CTranslate2 as sentence encoders, in the environment python-peers.

usage: engines.py MODEL FOLDER THREADS

FOLDER has calibration.json, a list of texts, and takes the converted models.
Each line of standard input asks for one run, and is answered with a line once that has ended.
"""

import functools
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

os.environ.update(CI="true", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")  # No usage reports.

import ctranslate2  # type: ignore[import-not-found]
import nncf
import numpy as np
import onnx
import onnxruntime
import openvino
import torch
import transformers
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.transformers import optimizer

INPUTS = ("input_ids", "attention_mask", "token_type_ids")

Feed = dict[str, NDArray[np.int64]]
# From batches to their last hidden states.
Engine = Callable[[list[Feed]], Iterable[NDArray[np.float32]]]


class Engines:
    def __init__(self, name: str, folder: Path, threads: int) -> None:
        self._name, self._folder, self._threads = name, folder, threads
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._open = functools.cache(self._open_engine)

    def _load(self, attention: str) -> Any:
        return transformers.AutoModel.from_pretrained(
            self._name, attn_implementation=attention, add_pooling_layer=False
        ).eval()

    def _example(self) -> tuple[torch.Tensor, ...]:
        feed = self._tokenizer(["a", "a b c"], padding=True, return_tensors="pt")
        return tuple(feed[name] for name in INPUTS)

    @functools.cached_property
    def _fused_onnx(self) -> Path:
        plain, fused = self._folder / "plain.onnx", self._folder / "fused.onnx"
        model = self._load("eager")
        torch.onnx.export(
            model,
            self._example(),
            plain,
            input_names=list(INPUTS),
            dynamic_axes={name: {0: "batch", 1: "length"} for name in INPUTS},
            opset_version=17,
            dynamo=False,
        )
        config = model.config
        graph = optimizer.optimize_model(
            str(plain), "bert", config.num_attention_heads, config.hidden_size
        )
        assert graph.is_fully_optimized(), graph.get_fused_operator_statistics()
        graph.save_model_to_file(str(fused))
        return fused

    @functools.cached_property
    def _int8_onnx(self) -> Path:
        path = self._folder / "int8.onnx"
        quantization.quantize_dynamic(
            self._fused_onnx,
            path,
            per_channel=True,
            # As its manual advises, against overflow.
            reduce_range="vnni" not in Path("/proc/cpuinfo").read_text(),
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        return path

    @functools.cached_property
    def _openvino(self) -> Any:
        example = dict(zip(INPUTS, self._example(), strict=True))
        return openvino.convert_model(self._load("sdpa"), example_input=example)

    @functools.cached_property
    def _int8_openvino(self) -> Any:
        texts = json.loads((self._folder / "calibration.json").read_text())
        feeds = self._feeds(self._tokenizer(texts), range(len(texts)), 1)
        return nncf.quantize(
            self._openvino.clone(),
            nncf.Dataset(feeds),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(feeds),
        )

    @functools.cached_property
    def _ctranslate2(self) -> str:
        converter = ctranslate2.converters.TransformersConverter(self._name)
        # Its own loader passes an argument that this version of transformers lacks.
        converter.load_model = lambda kind, name, **_: kind.from_pretrained(name)
        return str(converter.convert(str(self._folder / "ctranslate2")))

    def _open_engine(self, name: str, precision: str, streams: int) -> Engine:
        return {
            "ONNX Runtime": self._open_onnx_runtime,
            "OpenVINO": self._open_openvino,
            "CTranslate2": self._open_ctranslate2,
        }[name](precision, streams)

    def _open_onnx_runtime(self, precision: str, streams: int) -> Engine:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads // streams
        path = self._int8_onnx if precision == "int8" else self._fused_onnx
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        pool = ThreadPoolExecutor(streams)
        return lambda feeds: pool.map(lambda feed: session.run(None, feed)[0], feeds)

    def _open_ctranslate2(self, precision: str, streams: int) -> Engine:
        encoder = ctranslate2.Encoder(
            self._ctranslate2,
            compute_type=precision,
            inter_threads=streams,
            intra_threads=self._threads // streams,
        )

        def run(feed: Feed) -> NDArray[np.float32]:
            ids = feed["input_ids"].astype(np.int32)
            lengths = feed["attention_mask"].sum(1, dtype=np.int32)
            output = encoder.forward_batch(*map(ctranslate2.StorageView.from_array, (ids, lengths)))
            return np.asarray(output.last_hidden_state)

        pool = ThreadPoolExecutor(streams)  # A call waits for its batch.
        return lambda feeds: pool.map(run, feeds)

    def _open_openvino(self, precision: str, streams: int) -> Engine:
        settings = {"INFERENCE_NUM_THREADS": self._threads, "NUM_STREAMS": streams}
        if precision != "int8":
            types = {"float32": openvino.Type.f32, "bfloat16": openvino.Type.bf16}
            settings["INFERENCE_PRECISION_HINT"] = types[precision]
        model = self._int8_openvino if precision == "int8" else self._openvino
        queue = openvino.AsyncInferQueue(
            openvino.compile_model(model, "CPU", settings), streams + 1
        )

        def run(feeds: list[Feed]) -> list[NDArray[np.float32]]:
            states: dict[int, NDArray[np.float32]] = {}
            queue.set_callback(
                lambda request, index: states.update(
                    {index: request.get_output_tensor(0).data.copy()}
                )
            )
            for index, feed in enumerate(feeds):
                queue.start_async(feed, index)
            queue.wait_all()
            return [states[index] for index in range(len(feeds))]

        return run

    @staticmethod
    def _feeds(tokens: Any, order: Iterable[int], size: int) -> list[Feed]:
        rows = list(order)
        feeds = []
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            longest = max(len(tokens.input_ids[row]) for row in batch)
            feed = {name: np.zeros((len(batch), longest), np.int64) for name in INPUTS}
            for name, padded in feed.items():
                for place, row in enumerate(batch):
                    padded[place, : len(tokens[name][row])] = tokens[name][row]
            feeds.append(feed)
        return feeds

    def encode(
        self, engine: str, precision: str, streams: int, batch_size: int, texts: list[str], out: str
    ) -> None:
        tokens = self._tokenizer(texts)
        order = np.argsort([-len(ids) for ids in tokens.input_ids], kind="stable")
        feeds = self._feeds(tokens, order, batch_size)
        means = []
        for feed, states in zip(feeds, self._open(engine, precision, streams)(feeds), strict=True):
            mask = feed["attention_mask"].astype(np.float32)
            means.append(np.einsum("bl,blw->bw", mask / mask.sum(1, keepdims=True), states))
        np.save(out, np.concatenate(means)[np.argsort(order)])


def main() -> None:
    # The libraries print to standard output.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    logging.disable(logging.WARNING)
    engines = Engines(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    for line in sys.stdin:
        engines.encode(**json.loads(line))
        print("done", file=answers)


if __name__ == "__main__":
    main()
