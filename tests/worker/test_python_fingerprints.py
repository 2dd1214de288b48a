"""A Python model's fingerprint changes with all that decides its output, and with nothing else."""

import json
import os
import subprocess
import sys

import pytest

from support import models
from support.programs import ROOT, fail, flair_python, succeed

SUPPORT = ROOT / "tests/support"

PROJECT = {
    "model.py": """
import collections, dataclasses, enum, functools, logging, pathlib, re, threading
import numpy as np
import helpers
from embank.worker import Function
from helpers import imported

CONSTANT = 1
SETTINGS = {"nested": [1, {"deep": 1}]}
ORDERED = {"first": 1, "second": 2}
STOP_WORDS = {"the", "a", "of", "on"}
PATTERN = re.compile("[aeiou]")
TABLE = np.arange(3)
FILE = pathlib.Path(__file__).parent / "numbers.txt"
DEVICE = "cpu"
UNUSED = 1
LOCK, LOG = threading.Lock(), logging.getLogger(__name__)
Point = collections.namedtuple("Point", "x y")
POINT = Point(1, 1)

class Mode(enum.Enum):
    PLAIN = 1
    LOUD = 2

MODE = Mode.PLAIN

@dataclasses.dataclass(frozen=True)
class Rule:
    weight: int = 1

RULES = {Rule(), Rule(7), Rule(9)}

class Base:
    def inherited(self): return 1

class Scorer(Base):
    shared = 1
    def __init__(self): self.public, self._private = 1, 1
    def method(self): return self.public + self._private + self.shared + super().inherited()
    @property
    def derived(self): return 1
    @staticmethod
    def static(): return 1

class Slotted:
    __slots__ = ("slot",)

def doubled(function):
    @functools.wraps(function)
    def wrapper(): return 2 * function()
    return wrapper

@doubled
def decorated(): return 1
@functools.lru_cache(None)
def cached(): return 1
def helper(): return CONSTANT + 1
def with_defaults(default=1, *, keyword=1): return default + keyword
def recursive(depth): return recursive(depth - 1) if depth else 1
LAMBDAS = [lambda: 1, lambda: 2]

def make():
    enclosed, scorer, slotted, chosen = [1], Scorer(), Slotted(), LAMBDAS[0]
    slotted.slot = 1
    scorer.address = id(scorer.public)
    bound = functools.partial(with_defaults, [1][0])
    def embed(texts):
        import late
        with LOCK:
            LOG.debug("on %s", DEVICE)
        return [[sum([
            1, helper(), SETTINGS["nested"][1]["deep"], next(iter(ORDERED.values())),
            len(STOP_WORDS & set(text.split())), len(PATTERN.findall(text)), np.sum(TABLE),
            int(FILE.read_text()), POINT.y, MODE.value, sum(rule.weight for rule in RULES),
            scorer.method(), scorer.derived, scorer.static(), slotted.slot, decorated(), cached(),
            with_defaults(), recursive(2), chosen(), enclosed[0], bound(), imported(),
            helpers.ATTRIBUTE, late.VALUE, installed.value(),
        ])] for text in texts]  # A comment.
    import sys
    sys.path.insert(0, str(FILE.parent / "site-packages"))
    import installed
    return Function(embed, 1, weights=FILE, level="sentence")
""",
    "helpers.py": "ATTRIBUTE = 1\nINNER = 1\nUNREAD = 1\ndef imported(): return INNER\n",
    "late.py": "VALUE = 1\n",
    "site-packages/installed.py": "def value(): return 1\n",
    "numbers.txt": "1000",
}
EDITS = {
    "embed's own code": ("1, helper()", "2, helper()"),
    "a helper's code": ("CONSTANT + 1", "CONSTANT - 1"),
    "a constant that a helper reads": ("CONSTANT = 1", "CONSTANT = 2"),
    "a nested constant": ('"deep": 1', '"deep": 2'),
    "a dict's order": ('"first": 1, "second": 2', '"second": 2, "first": 1'),
    "a set's member": ('"of", "on"', '"of", "in"'),
    "a regular expression": ("[aeiou]", "[aeio-t]"),
    "an array": ("arange(3)", "arange(4)"),
    "a listed file": ("1000", "1001"),
    "a named tuple": ("Point(1, 1)", "Point(1, 2)"),
    "an enum": ("= Mode.PLAIN", "= Mode.LOUD"),
    "an object in a set": ("Rule(7)", "Rule(8)"),
    "a method": ("+ self.shared", "- self.shared"),
    "an inherited method": ("inherited(self): return 1", "inherited(self): return 2"),
    "a class's attribute": ("shared = 1", "shared = 2"),
    "an attribute": ("_private = 1, 1", "_private = 2, 1"),
    "a private attribute": ("_private = 1, 1", "_private = 1, 3"),
    "a slot": ("slot = 1", "slot = 2"),
    "a property": ("derived(self): return 1", "derived(self): return 2"),
    "a static method": ("static(): return 1", "static(): return 2"),
    "a decorator": ("2 * function()", "3 * function()"),
    "a decorated function": ("decorated(): return 1", "decorated(): return 2"),
    "a cached function": ("cached(): return 1", "cached(): return 2"),
    "a default": ("default=1", "default=2"),
    "a keyword's default": ("keyword=1", "keyword=2"),
    "a recursive function": ("depth else 1", "depth else 2"),
    "another lambda of one line": ("LAMBDAS[0]", "LAMBDAS[1]"),
    "a closure": ("= [1], Scorer", "= [2], Scorer"),
    "a partial's argument": ("[1][0]", "[2][0]"),
    "a library's function": ("np.sum", "np.max"),
    "another module's constant": ("ATTRIBUTE = 1", "ATTRIBUTE = 2"),
    "a constant of an imported function": ("INNER = 1", "INNER = 2"),
    "a module that embed imports": ("VALUE = 1", "VALUE = 2"),
    "an installed package": ("value(): return 1", "value(): return 2"),
}
HARMLESS_EDITS = {
    "a comment": ("# A comment.", "# Another."),
    "line numbers": ("CONSTANT = 1", "\n\nCONSTANT = 1"),
    "an unused constant": ("UNUSED = 1", "UNUSED = 2"),
    "another module's unused constant": ("UNREAD = 1", "UNREAD = 2"),
    "the device": ('"cpu"', '"cuda:1"'),
}
UNKNOWABLE = {
    "os.environ.get('X', 1)": "reads with `environ`",
    "len(open(__file__).read())": "reads with `open`",
    "eval('1')": "reaches with `eval`",
    "subprocess.call('true')": "gets through subprocess",
    "next(numbers)": "the contents of numbers, a generator",
    "path.stat().st_size": "whether it reads path",
}
UNKNOWABLE_MODEL = """
import os, pathlib, subprocess
from embank.worker import Function
numbers, path = (n for n in range(9)), pathlib.Path(__file__)
def make(version=None):
    return Function(lambda texts: [[{}]], 1, (), "sentence", version=version)
"""


def write_project(folder, old="", new=""):
    assert not old or sum(text.count(old) for text in PROJECT.values()) == 1, old
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    return folder


def describe(*pairs, python=sys.executable, seed=0):
    arguments = [part for pair in pairs for part in pair]
    printed = subprocess.check_output(
        [python, "-B", SUPPORT / "fingerprints.py", *arguments],
        env={**os.environ, "PYTHONHASHSEED": str(seed)},
    )
    return json.loads(printed.splitlines()[-1])


@pytest.fixture(params=["present", "oldest"])
def python(request):
    return os.environ["EMBANK_OLDEST_PYTHON"] if request.param == "oldest" else sys.executable


def test_every_edit_of_a_function_changes_its_fingerprint(tmp_path, python):
    edits = [(), *EDITS.values()]
    projects = [write_project(tmp_path / str(n), *edit) for n, edit in enumerate(edits)]
    before, *after = describe(*((folder, "model:make") for folder in projects), python=python)
    for name, edited in zip(EDITS, after, strict=True):
        assert edited["vector"] != before["vector"], name
        assert edited["fingerprint"] != before["fingerprint"], name


def test_a_fingerprint_is_the_same_in_every_process_and_folder(tmp_path, python):
    (before,) = describe((write_project(tmp_path / "first"), "model:make"), python=python, seed=1)
    projects = [write_project(tmp_path / name, *edit) for name, edit in HARMLESS_EDITS.items()]
    after = describe(*((folder, "model:make") for folder in projects), python=python, seed=2)
    assert dict(zip(HARMLESS_EDITS, after, strict=True)) == dict.fromkeys(HARMLESS_EDITS, before)


def test_what_cannot_be_known_needs_a_version(tmp_path):
    pairs = []
    for number, expression in enumerate(UNKNOWABLE):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "model.py").write_text(UNKNOWABLE_MODEL.format(expression))
        pairs += [(folder, f"model:make{version}") for version in ("", ":1", ":1", ":2")]
    described = iter(describe(*pairs))
    for message in UNKNOWABLE.values():
        refused, first, again, second = (next(described) for _ in range(4))
        assert message in refused["error"]
        assert first["fingerprint"] == again["fingerprint"] != second["fingerprint"]
    flags = ["--model", f"m=python:{sys.executable}:model:make", "--store", tmp_path / "store"]
    assert 'version="1"' in fail("get", "Rain", *flags, cwd=folder)


def get(folder, store):
    flags = ["--model", f"m=python:{sys.executable}:model:make", "--store", store]
    return json.loads(
        succeed("get", "Rain", *flags, cwd=folder, env={"PYTHONDONTWRITEBYTECODE": 1})
    )


def test_old_vectors_are_hits_until_a_helpers_constant_changes(tmp_path):
    folder, store = write_project(tmp_path / "project"), tmp_path / "store"
    assert [get(folder, store)["hit"] for _ in range(2)] == [False, True]
    write_project(folder, *EDITS["a constant that a helper reads"])
    assert not get(folder, store)["hit"]


def test_a_model_that_depends_on_the_hash_seed_is_the_same_in_every_worker(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    (tmp_path / "model.py").write_text(UNKNOWABLE_MODEL.format("hash(texts[0]) % 1000"))
    assert [get(tmp_path, tmp_path / "store")["hit"] for _ in range(2)] == [False, True]
    monkeypatch.setenv("PYTHONHASHSEED", "5")
    assert not get(tmp_path, tmp_path / "store")["hit"]


def test_every_alteration_of_a_librarys_model_changes_its_fingerprint(tiny_copy, tmp_path):
    # Each process makes up a pooler of its own.
    models.rewrite_weights(tiny_copy, lambda all: {k: all[k] for k in all if "pooler" not in k})
    changes = {
        "function": ["odd", "even"],
        "pipeline": [
            *("none", "private setting", "private setting 2", "truncation side"),
            *("template a", "template b"),
        ],
        "encoder": [
            *("none", "lora a", "lora b", "lora scaled", "lora disabled in a layer", "hook"),
            *("constant of a hook", "argument of a hook", "patched object", "patched object 2"),
            *("truncation side", "patched class"),
        ],
    }
    names = [f"{factory}:{change}" for factory in changes for change in changes[factory]]
    versioned = [f"encoder:database{version}" for version in ("", " 1", " 2")]
    pairs = [(SUPPORT, f"altered_models:{name}:{tiny_copy}") for name in names + versioned]
    *described, refused, first, second = describe(*pairs, seed=1)
    for field in ("vector", "fingerprint"):
        values = [each[field] for each in described]
        assert [
            name for name, each in zip(names, values, strict=True) if values.count(each) > 1
        ] == []
    assert "embank.worker.Versioned" in refused["error"]
    assert first["fingerprint"] != second["fingerprint"]

    assert describe(*pairs[: len(names) : 3], seed=2) == described[::3]


@pytest.mark.extended
def test_plain_models_keep_the_fingerprints_of_the_released_version():
    """As embank 0.1.0 gives them, with the libraries that environments/ pins."""
    released = {
        "transformers:google-t5/t5-small": "0b85692e614a4410569971f46c832a8d",
        f"transformers:{models.MINILM}": "71d899bce62b17c493b6d33e29fc00cc",
        f"sentence_transformers:{models.REAL['distilbert']}": "c527acab7ec2f6e13ad9c138b19eff00",
    }
    described = describe(*((SUPPORT, f"embank.worker:{name}") for name in released))
    assert [each["fingerprint"][:32] for each in described] == list(released.values())


@pytest.mark.extended
def test_flairs_models_have_lasting_fingerprints(tiny):
    transformer = (SUPPORT, f"embank.worker:flair:TransformerWordEmbeddings:{tiny}")
    first, again, plain = describe(
        transformer,
        transformer,
        (SUPPORT, "flair_factories:without_context"),
        python=flair_python(),
    )
    assert first == again
    # As embank 0.1.0 gives it.
    assert plain["fingerprint"][:32] == "8a72689f07900754c873dd1fe95d60b2"
