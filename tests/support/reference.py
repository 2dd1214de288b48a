"""What the Python libraries give, one input at a time."""

import functools

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from gpu_check.architectures import encoder_class

TEXTS = [
    "Rain hit Oslo.",
    "RIVER Bank",
    " lamp",
    "lamp\n",
    "Čačak İzmir 한국어",
    "然而，这样的处理也衍生了一些问题。",
    "",
    "   ",
    "a [SEP] <pad> b </s> <mask> 😀\u200b\x00 ﬁn",
    "The forecast promises a dry and sunny weekend, though the barometer is dropping.",
]
WORD_LISTS = [
    ["Rain", "hit", "Oslo"],
    ["red", "", "\u200b", "\u00ad", "fox"],
    ["can't", "New York", "東京", "[SEP]", "<pad>", " ", "unbelievably"],
    [""],
    ["然而", "，", "这样", "的", "处理"],
]
WORD_POOLS = {
    "first": lambda rows: rows[0],
    "last": lambda rows: rows[-1],
    "first_last": lambda rows: np.concatenate([rows[0], rows[-1]]),
    "mean": lambda rows: rows.mean(0),
    "max": lambda rows: rows.max(0),
}


def sentence_vectors(model, texts, **options):
    return SentenceTransformer(str(model), device="cpu").encode(texts, batch_size=1, **options)


class Encoder:
    def __init__(self, name):
        self._name = str(name)
        kind = encoder_class(transformers.AutoConfig.from_pretrained(self._name))
        self.model = kind.from_pretrained(self._name, dtype=torch.float32)
        self._tokenizer = functools.cache(self._load_tokenizer)

    def _load_tokenizer(self, words):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            self._name, **({"add_prefix_space": True} if words else {})
        )
        # transformers 4, which flair uses, does this itself.
        if words and self.model.config.model_type == "modernbert":
            tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True
            tokenizer.backend_tokenizer.post_processor.add_prefix_space = True
        return tokenizer

    def _spaces_by_hand(self, given):
        """Qwen's add_prefix_space would put one before each piece of a word, and Gemma has none."""
        is_such = self.model.config.model_type.startswith(("qwen", "gemma"))
        return isinstance(given, list) and is_such

    def tokenize(self, given, **options):
        words = isinstance(given, list)
        tokenizer = self._tokenizer(words and not self._spaces_by_hand(given))
        if self._spaces_by_hand(given):
            given = [word and " " + word for word in given]
        texts = given if isinstance(given, tuple) else [given]
        return tokenizer(*texts, is_split_into_words=words, return_offsets_mapping=True, **options)

    def offsets(self, given):
        offsets = self.tokenize(given).offset_mapping
        if self._spaces_by_hand(given):
            return [(max(begin - 1, 0), end and max(end - 1, 1)) for begin, end in offsets]
        return offsets

    def forward(self, given, **options):
        encoded = self.tokenize(given, **options)
        return self.forward_ids(encoded.input_ids, encoded.get("token_type_ids"))

    def forward_ids(self, ids, type_ids=None):
        types = {"token_type_ids": torch.tensor([type_ids])} if type_ids else {}
        with torch.inference_mode():
            return self.model(torch.tensor([ids]), output_hidden_states=True, **types)

    def last_layer(self, ids, type_ids=None):
        return self.forward_ids(ids, type_ids).last_hidden_state[0].numpy()

    def tokens(self, given, layers=(-1,), combine="concat"):
        if not self.tokenize(given).input_ids:
            width = self.model.config.hidden_size * (len(layers) if combine == "concat" else 1)
            return np.zeros((0, width), np.float32)
        output = self.forward(given)
        states = [*output.hidden_states[:-1], output.last_hidden_state]
        chosen = [states[layer][0].numpy() for layer in layers]
        return np.concatenate(chosen, 1) if combine == "concat" else np.mean(chosen, 0)

    def words(self, words, pool="first", **options):
        rows = self.tokens(words, **options)
        owners = np.array(
            [-1 if word is None else word for word in self.tokenize(words).word_ids()]
        )
        zeros = np.zeros((1, rows.shape[1]), np.float32)
        groups = [rows[owners == word] for word in range(len(words))]
        return np.stack([WORD_POOLS[pool](group if len(group) else zeros) for group in groups])


def assert_close(actual, expected, tolerance=1e-4):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
