"""Inputs on which two tokenizers that differ at all are likely to differ."""

# Edits add these to a tokenizer. They are upper and lower case, and stand in and between words.
NEW_TOKENS = ["<ent>", "[E1]", "Oslo", "new york", "ain", "<|im_end|>"]
LONG = "The forecast promises a dry and sunny weekend, though the wind is rising. " * 4
TEXTS = [
    "Rain hit OSLO, and New York's 1234 boats...",
    " Café Čačak İzmir cafe\u0301 ﬁn ２ 然而，这样 한국어 😀\u200b",
    "hello   world \t rain\n",
    "a <ent> b<ent>c [E1] [e1] Oslo new york<|im_end|>",
    "[SEP] a [MASK] <mask> b</s>c <pad> [UNK] <|endoftext|>",
    "<extra_id_1> MKT AY\x1cJJ<eos>! <s> <extra_id_7>",
    "",
    LONG,
]
PAIR = ("Rain hit Oslo", " It is wet\n")
# For `encode_query` and `encode_document`, which differ from `encode` in prompts and limits.
FEW_TEXTS = [TEXTS[0], LONG]
