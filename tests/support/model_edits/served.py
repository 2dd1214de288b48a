"""What embank makes of a folder."""

import dataclasses
import shutil
from unittest import mock

import grpc

import embank
from embank.sentence_transformers import SentenceTransformer
from embank.v1 import admin_pb2
from support.model_edits.answers import MAX_TOKENS, Answer, questions

# A new view takes longer the more a store has. The restart also bounds the worker's memory, which
# --max-loaded would do at the cost of a new worker for each folder.
_FOLDERS_IN_A_STORE = 20


@dataclasses.dataclass
class Reply:
    answers: dict = dataclasses.field(default_factory=dict)
    view_ids: dict = dataclasses.field(default_factory=dict)  # By method.
    failed_inputs: dict = dataclasses.field(default_factory=dict)  # The cause, by question.
    refusal: str | None = None  # Of the model, or of a view.
    crash: str | None = None

    def cause_of_refusal(self, wanted):
        """None if it has answered all the questions in `wanted`."""
        causes = (self.failed_inputs[each] for each in wanted if each in self.failed_inputs)
        return self.refusal or next(causes, None)


class Server:
    """A daemon for many folders. It may be of an earlier release, which `launch` can't join."""

    def __init__(self, serve, first_folder, program="embank"):
        flags = ["--threads=1", "--idle-timeout=1h"]
        self._daemon = serve(
            first_folder, flags=flags, env={"HF_HUB_OFFLINE": "1"}, program=program
        )
        self._folders_served = 0

    def ask(self, base, folder):
        reply = Reply()
        try:
            with self._daemon.client("unix grpc", timeout=60, reconnect_timeout=1) as bank:
                try:
                    self._ask(bank, self._add_model(folder), base, reply)
                except (embank.Unavailable, embank.Timeout):
                    raise
                except embank.Error as error:
                    reply.refusal = str(error)
                # A worker that could not load a model is stopped.
                if bank.status().worker_starts > 1 + self._daemon.log.count("stopped worker"):
                    reply.crash = f"the worker was replaced: {self._daemon.log[-600:]}"
        except (embank.Unavailable, embank.Timeout) as error:
            reply.crash = f"the daemon was lost: {error}"
        self._folders_served += 1
        if reply.crash or self._folders_served % _FOLDERS_IN_A_STORE == 0:
            self._daemon.stop()
            shutil.rmtree(self._daemon.store)
            self._daemon.start()
        return reply

    def _add_model(self, folder):
        with grpc.insecure_channel(f"unix:{self._daemon.store}/embank.sock") as channel:
            add = channel.unary_unary(
                "/embank.v1.AdminService/AddModel",
                admin_pb2.AddModelRequest.SerializeToString,
                admin_pb2.AddModelResponse.FromString,
            )
            try:
                return add(admin_pb2.AddModelRequest(model=str(folder)), timeout=60).model
            except grpc.RpcError as error:
                raise embank.Error(error.details()) from None

    @staticmethod
    def _ask(bank, model, base, reply):
        ask = (_open_pipeline if base.pipeline else _open_plain)(bank, model)
        for method, inputs in questions(base).items():
            try:
                view, answers = ask(method, inputs)
            except embank.InputError as error:
                # One input's failure must not hide a wrong answer to another.
                for at, cause in error.failures.items():
                    reply.failed_inputs[method, inputs[at]] = cause
                inputs = [each for at, each in enumerate(inputs) if at not in error.failures]
                if not inputs:
                    continue
                view, answers = ask(method, inputs)
            reply.view_ids[method] = view.id
            for given, answer in zip(inputs, answers, strict=True):
                reply.answers[method, given] = answer


def _open_plain(bank, model):
    view = bank.view(
        model, level="token", overflow="truncate", max_tokens=MAX_TOKENS, precision="float32"
    )

    def ask(_, inputs):
        batch = view.get(inputs)
        ids = iter(batch.ids.tolist())
        rows = [batch[at] for at in range(len(batch))]
        return view, [Answer([next(ids) for _ in each], each) for each in rows]

    return ask


def _open_pipeline(bank, model):
    embank.use(bank)
    try:
        adapter = SentenceTransformer(model, precision="float32")
    finally:
        embank.use(None)

    def ask(method, inputs):
        # The adapter does not tell which view it uses.
        batches = embank.View.batches
        with mock.patch.object(embank.View, "batches", autospec=True, side_effect=batches) as spy:
            vectors = getattr(adapter, method)(inputs)
        view = spy.call_args.args[0]
        ids = [tokens.ids.tolist() for tokens in view.tokenize(inputs)]
        return view, list(map(Answer, ids, vectors))

    return ask
