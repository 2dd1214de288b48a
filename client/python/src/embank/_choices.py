"""The view options that take one of a few names, and the protos' numbers for those."""

from embank import _errors
from embank.v1 import embank_pb2

CHOICES = {
    "level": embank_pb2.Level,
    "combine": embank_pb2.Combine,
    "pool": embank_pb2.Pool,
    "overflow": embank_pb2.Overflow,
    "dtype": embank_pb2.Dtype,
    "precision": embank_pb2.Precision,
    "padding": embank_pb2.Padding,
    "task": embank_pb2.Task,
}


def choice_name(option: str, number: int) -> str:
    return str(CHOICES[option].Name(number))[len(option) + 1 :].lower()


def choice_number(option: str, value: object) -> int:
    known = {choice_name(option, n): n for n in CHOICES[option].values() if n}
    # NumPy's and torch's dtypes are as good as their names.
    name = str(getattr(value, "__name__", value)).replace("torch.", "")
    if name not in known:
        raise _errors.ViewError(f"{option} is {value!r}. Choose from: {', '.join(known)}.")
    return int(known[name])
