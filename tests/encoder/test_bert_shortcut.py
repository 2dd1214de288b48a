"""BERT's tokenizer takes a shortcut for plain words, which must change no token."""

import random

import pytest
import tokenizers
import transformers

import embank
from gpu_check.architectures import make_config, make_model
from support import models

PIECES = [
    *("rain", "Rain", "RAIN", "unbelievably", "it's", "a.b", "...", "#1", "##ing", "$5", "x" * 101),
    *("[MASK]", "[mask]", "[SEP]", "[", "<mask>", "</s>", "<", "newword", "NewWord", "zq"),
    *(
        "café",
        "cafe\u0301",
        "\u0301",
        "\u0344",
        "İ",
        "ß",
        "雨",
        "雨天",
        "😀",
        "“",
        "\ufffd",
        "\u200b",
    ),
    *(
        " ",
        " ",
        " ",
        " ",
        " ",
        " ",
        "  ",
        "\t",
        "\n",
        "\r\n",
        "\u00a0",
        "\u3000",
        "\x0b",
        "\x1f",
        "\x7f",
    ),
]
ADDED = {
    "none": [],
    "words": ["newword", tokenizers.AddedToken("zq", single_word=True, normalized=False)],
    "stripping": [tokenizers.AddedToken("<mask>", lstrip=True, rstrip=True, special=True)],
    "beyond the shortcut": ["rain it", "café"],
}


def draw_text(draw):
    return "".join(draw.choices(PIECES, k=draw.randint(0, 14)))


@pytest.mark.parametrize("added", ADDED)
@pytest.mark.parametrize("kind", ["cased", "uncased", "mpnet"])
def test_random_texts_have_the_librarys_tokens(daemon, tmp_path, kind, added):
    vocabulary = transformers.AutoTokenizer.from_pretrained(models.MINILM).get_vocab()
    if kind == "mpnet":
        names = {"[CLS]": "<s>", "[SEP]": "</s>", "[PAD]": "<pad>", "[MASK]": "<mask>"}
        vocabulary = {names.get(token, token): number for token, number in vocabulary.items()}
    make = transformers.MPNetTokenizer if kind == "mpnet" else transformers.BertTokenizer
    tokenizer = make(vocab=vocabulary, do_lower_case=kind != "cased")
    tokenizer.add_tokens(ADDED[added])
    tokenizer.save_pretrained(tmp_path)
    config = make_config(
        "mpnet" if kind == "mpnet" else "bert", vocab_size=31_000, max_position_embeddings=512
    )
    make_model(config).save_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)

    draw = random.Random(0)
    inputs = [draw_text(draw) for _ in range(1500)]
    inputs += [[draw_text(draw) for _ in range(draw.randint(1, 4))] for _ in range(300)]
    with embank.launch(tmp_path, daemon.store) as bank:
        found = bank.view(level="token").tokenize(inputs)
    for given, tokens in zip(inputs, found, strict=True):
        expected = tokenizer(given, is_split_into_words=isinstance(given, list)).encodings[0]
        assert tokens.ids.tolist() == expected.ids, given
        assert list(map(tuple, tokens.offsets.tolist())) == expected.offsets, given
        assert tokens.word_ids.tolist() == [-1 if w is None else w for w in expected.word_ids], (
            given
        )
