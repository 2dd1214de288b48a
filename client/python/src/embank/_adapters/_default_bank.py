"""The daemon for adapters that get just a model's name, from a script, config or checkpoint."""

from __future__ import annotations

import copy
import os

from embank import _errors
from embank._client import Client, launch

_in_use: Client | None = None
# By store and name. These never connect, so they keep no daemon running.
_launched: dict[tuple[str, str], Client] = {}


def use(bank: Client | None) -> None:
    """Makes `bank` the daemon of the flair, ACE and sentence-transformers adapters made later.

    Without one, they connect to the address in $EMBANK_SERVER, or else launch a daemon with their
    model on the store in $EMBANK_STORE.
    """
    global _in_use
    if bank is not None and not isinstance(bank, Client):
        raise TypeError(f"embank.use takes what Client or launch returns, and not {bank!r:.60}.")
    _in_use = bank


def default_bank(model: str) -> Client:
    """A client of the daemon that is to serve `model`."""
    if _in_use is not None:
        return _in_use
    if os.environ.get("EMBANK_SERVER"):
        return Client(os.environ["EMBANK_SERVER"])
    if os.environ.get("EMBANK_STORE"):
        return _launch(model, os.path.abspath(os.environ["EMBANK_STORE"]))
    raise _errors.Error(
        f"there is no daemon to ask for {model}. Set EMBANK_STORE to a folder or EMBANK_SERVER to "
        "an address, or first call embank.use(bank)."
    )


def _launch(model: str, store: str) -> Client:
    """All adapters of a process mean one model by a name, though another job takes it meanwhile."""
    if (store, model) in _launched:
        return copy.deepcopy(_launched[store, model])
    bank = launch([model], store)
    name = model.partition("=")[0]
    if not (os.path.isdir(model) or "/" in name or name.startswith("python:")):
        _launched[store, name] = copy.deepcopy(bank)
    return bank
