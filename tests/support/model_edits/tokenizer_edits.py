"""Edits of tokenizer.json, the tokenizer's class, its added tokens and its chat template."""

import json

from tokenizers import AddedToken, Regex, normalizers, pre_tokenizers, processors

from support.model_edits.folders import Edit, editing, require
from support.model_edits.texts import NEW_TOKENS
from support.model_edits.values import change_key
from support.model_edits.vocabularies import make_tokenizer

_NORMALIZERS = [
    normalizers.Lowercase(),
    normalizers.NFKC(),
    normalizers.NFD(),
    normalizers.Strip(),
    normalizers.Prepend("▁"),
    normalizers.Replace(Regex(" {2,}"), " "),
    normalizers.BertNormalizer(),
    normalizers.BertNormalizer(handle_chinese_chars=False, strip_accents=True, lowercase=False),
]
_PRE_TOKENIZERS = [
    pre_tokenizers.Metaspace(),
    pre_tokenizers.Metaspace(prepend_scheme="first", split=False),
    pre_tokenizers.Whitespace(),
    pre_tokenizers.WhitespaceSplit(),
    pre_tokenizers.BertPreTokenizer(),
    pre_tokenizers.Digits(individual_digits=True),
    pre_tokenizers.ByteLevel(add_prefix_space=True),
    pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
]
_CLASSES = [
    *("PreTrainedTokenizerFast", "TokenizersBackend", "PreTrainedTokenizer", "MyTokenizer"),
    *("BertTokenizer", "BertTokenizerFast", "BertTokenizerLegacy", "BertJapaneseTokenizer"),
    *("DistilBertTokenizer", "ElectraTokenizer", "MPNetTokenizer", "FunnelTokenizer"),
    *("RobertaTokenizer", "GPT2Tokenizer", "Qwen2Tokenizer", "DebertaTokenizer", "LlamaTokenizer"),
    *("XLMRobertaTokenizer", "CamembertTokenizer", "DebertaV2Tokenizer", "AlbertTokenizer"),
    *("T5Tokenizer", "CLIPTokenizer", "GemmaTokenizer", "EsmTokenizer"),
]
_CHAT_TEMPLATES = {
    "ChatML": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "bare": "{% for m in messages %}{{ m['content'] }}{% endfor %}",
    "trimming": (
        "{{ bos_token or '' }}{% for m in messages %}[{{ m.role | upper }}] "
        "{{ m.content | trim }}{{ eos_token or '' }}{% endfor %}"
    ),
    "in parts": (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for part in m.content %}{{ part.text }}{% endfor %}{% endif %}: {% endfor %}"
    ),
}


def _as_json(part):
    return json.loads(part.__getstate__())


def _post_processors(tokenizer):
    first, last = ((tokenizer.convert_ids_to_tokens(number), number) for number in (0, 2))
    ends = [("first", first[1]), ("last", last[1])]
    return [
        processors.BertProcessing(last, first),
        processors.RobertaProcessing(last, first),
        processors.ByteLevel(),
        processors.TemplateProcessing("$A last", "$A last $B:1 last:1", ends),
        processors.TemplateProcessing("first first $A", "first $B last $A", ends),
    ]


def replace_part(case):
    part, steps, choices = case.chance.choice(
        [
            ("normalizer", "normalizers", _NORMALIZERS),
            ("pre_tokenizer", "pretokenizers", _PRE_TOKENIZERS),
            ("post_processor", None, _post_processors(make_tokenizer(case.base.architecture))),
        ]
    )
    new = _as_json(case.chance.choice(choices))
    with editing(case.folder / "tokenizer.json") as tokenizer:
        roll = case.chance.random()
        if roll < 0.15:
            tokenizer[part], detail = None, "= None"
        elif roll < 0.4 and steps and tokenizer[part]:
            tokenizer[part] = {"type": "Sequence", steps: [new, tokenizer[part]]}
            detail = f"starts with {new}"
        else:
            tokenizer[part], detail = new, f"= {new}"
    return Edit(f"tokenizer.json: {part}", detail)


def use_bare_metaspace(case):
    """As older converters wrote it."""
    with editing(case.folder / "tokenizer.json") as tokenizer:
        require(tokenizer["model"].get("type") == "Unigram")
        spelling = case.chance.choice([{"add_prefix_space": True}, {"prepend_scheme": "always"}])
        tokenizer["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", **spelling}
    return Edit("tokenizer.json: bare Metaspace", str(spelling))


def change_option(case):
    part = case.chance.choice(["normalizer", "pre_tokenizer", "post_processor", "model", "model"])
    with editing(case.folder / "tokenizer.json") as tokenizer:
        step = tokenizer[part] or {}
        if step.get("type") == "Sequence":
            step = case.chance.choice(next(each for each in step.values() if type(each) is list))
        # BPE's dropout makes the library's own tokens random.
        options = {key: step[key] for key in step.keys() - {"type", "dropout"}}
        options = {key: each for key, each in options.items() if not isinstance(each, list | dict)}
        require(options)
        key, change = change_key(case.chance, options)
        del step[key]
        step.update(options)
    return Edit(f"tokenizer.json: {part}'s {key}", change)


def set_truncation_or_padding(case):
    side = {"direction": case.chance.choice(["Left", "Right"])}
    settings = {
        "truncation": {"max_length": 12, "strategy": "LongestFirst", "stride": 0},
        "padding": {"strategy": {"Fixed": 32}, "pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"},
    }
    part = case.chance.choice(sorted(settings))
    with editing(case.folder / "tokenizer.json") as tokenizer:
        tokenizer[part] = {**settings[part], **side}
    return Edit(f"tokenizer.json: {part}", side["direction"])


def change_class(case):
    name = case.chance.choice([*_CLASSES, *_CLASSES[:2] * 2, None, None])
    file = case.chance.choice(["tokenizer_config.json"] * 3 + ["config.json"])
    require((case.folder / file).exists())
    with editing(case.folder / "tokenizer_config.json") as config:
        config.pop("tokenizer_class", None)
    if name:
        with editing(case.folder / file) as config:
            config["tokenizer_class"] = name
    return Edit("tokenizer class", f"= {name} in {file}")


def _draw_flags(chance):
    flags = AddedToken("").__getstate__().keys() - {"content"}
    return {flag: chance.random() < 0.35 for flag in sorted(flags)}


def add_token(case):
    """In one of the places that list tokens, and not in the others."""
    chance = case.chance
    token = {"content": chance.choice(NEW_TOKENS), **_draw_flags(chance)}
    number = len(make_tokenizer(case.base.architecture)) + chance.choice([0, 0, 0, 3])
    file, key = chance.choice(
        [
            ("tokenizer.json", "added_tokens"),
            ("added_tokens.json", ""),
            ("tokenizer_config.json", "added_tokens_decoder"),
            ("tokenizer_config.json", "additional_special_tokens"),
            ("tokenizer_config.json", "extra_special_tokens"),
            ("tokenizer_config.json", "entity_token"),
            ("special_tokens_map.json", "additional_special_tokens"),
            ("special_tokens_map.json", chance.choice(["mask_token", "cls_token", "eos_token"])),
        ]
    )
    tag = {"__type": "AddedToken"} if file == "tokenizer_config.json" else {}
    spelled = chance.choice([token["content"], {**token, **tag}])
    with editing(case.folder / file, create=file != "tokenizer.json") as config:
        if not key:
            config[token["content"]] = spelled = number
        elif key == "added_tokens":
            config[key].append(spelled := {"id": number, **token})
        elif key == "added_tokens_decoder":
            config[key] = {**_mapping(config.get(key)), **(spelled := {number: token})}
        elif key == "extra_special_tokens" and chance.random() < 0.5:
            config[key] = spelled = {"entity_token": spelled}
        else:
            config[key] = [spelled] if key.endswith("tokens") else spelled
    return Edit(f"added token in {file} {key}".strip(), f"{token['content']} as {spelled}")


def _mapping(value):
    return value if isinstance(value, dict) else {}


def change_listed_token(case):
    """The two lists then disagree."""
    file = case.chance.choice(["tokenizer.json", "tokenizer_config.json"])
    with editing(case.folder / file) as config:
        tokens = config.get("added_tokens") or _mapping(config.get("added_tokens_decoder"))
        require(tokens)
        place = case.chance.choice(range(len(tokens)) if type(tokens) is list else list(tokens))
        if case.chance.random() < 0.3:
            return Edit(f"unlisted token in {file}", tokens.pop(place)["content"])
        tokens[place].update(_draw_flags(case.chance))
        return Edit(f"flags of a token in {file}", str(tokens[place]))


def add_chat_template(case):
    style = case.chance.choice(sorted(_CHAT_TEMPLATES))
    template = _CHAT_TEMPLATES[style]
    place = case.chance.choice(["file", "file", "key", "named key", "named file", "JSON file"])
    match place:
        case "file":
            (case.folder / "chat_template.jinja").write_text(template)
        case "named file":
            (case.folder / "additional_chat_templates").mkdir(exist_ok=True)
            (case.folder / "additional_chat_templates/tools.jinja").write_text(template)
        case _:
            file = "chat_template.json" if place == "JSON file" else "tokenizer_config.json"
            named = [{"name": "default", "template": template}]
            with editing(case.folder / file, create=True) as config:
                config["chat_template"] = named if place == "named key" else template
    # sentence-transformers records at saving that the model takes messages.
    if case.base.pipeline and case.chance.random() < 0.6:
        place += ", with the modality"
        with editing(case.folder / "sentence_bert_config.json", create=True) as config:
            text = {"method": "forward", "method_output_name": "last_hidden_state"}
            form = "structured" if style == "in parts" else "flat"
            config["modality_config"] = {"text": text, "message": {**text, "format": form}}
    return Edit("chat template", f"{style} as a {place}")
