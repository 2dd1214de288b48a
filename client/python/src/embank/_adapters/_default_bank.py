"""The daemon for adapters that get just a model's name, from a script, config or checkpoint."""

from __future__ import annotations

import copy
import os
from typing import Any, NamedTuple

from embank import _errors
from embank._client import Client, launch


class _Setting(NamedTuple):
    """The first of these that is set names the daemon."""

    bank: Client | None
    server: str | None
    store: str | None


_in_use: Client | None = None
# The parent's, from a Handover. Its client never connects, so it keeps no daemon running.
_inherited: _Setting | None = None
# By store and name. These never connect, so they keep no daemon running.
_launched: dict[tuple[str, str], Client] = {}


def use(bank: Client | None) -> None:
    """Makes `bank` the daemon of the adapters that are made later, and take a model's name.

    Those are the ones for flair, ACE, diffusers, sentence-transformers and scikit-learn. Without a
    bank, they connect to the address in $EMBANK_SERVER, or else launch a daemon with their model on
    the store in $EMBANK_STORE.
    """
    global _in_use
    if bank is not None and not isinstance(bank, Client):
        raise TypeError(f"embank.use takes what Client or launch returns, and not {bank!r:.60}.")
    _in_use = bank


def default_bank(model: str, **launch_settings: Any) -> Client:
    """A client of the daemon that is to serve `model`."""
    bank, server, store = _setting()
    if bank is not None:
        return bank
    if server:
        return Client(server)
    if store:
        return _launch(model, store, launch_settings)
    raise _errors.Error(
        f"there is no daemon to ask for {model}. Set EMBANK_STORE to a folder or EMBANK_SERVER to "
        "an address, or first call embank.use(bank)."
    )


class Handover:
    """Takes this process's choice of daemon along in a pickle that is meant for a child process.

    Such a pickler must use `reduce_for_a_child`. In any other pickle, this becomes None.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def reduce_for_a_child(self) -> tuple[Any, ...]:
        return _inherit, (os.getpid(), _setting())


def _inherit(sender: int, setting: _Setting) -> None:
    global _inherited
    if sender == os.getppid():  # A child's results are pickled in the same way.
        _inherited = setting


def _setting() -> _Setting:
    if _in_use is None and _inherited is not None:
        return copy.deepcopy(_inherited)
    store = os.environ.get("EMBANK_STORE")
    return _Setting(_in_use, os.environ.get("EMBANK_SERVER"), store and os.path.abspath(store))


def _launch(model: str, store: str, settings: dict[str, Any]) -> Client:
    """All adapters of a process mean one model by a name, though another job takes it meanwhile."""
    if (store, model) in _launched:
        return copy.deepcopy(_launched[store, model])
    bank = launch([model], store, **settings)
    name = model.partition("=")[0]
    if not (os.path.isdir(model) or "/" in name or name.startswith("python:")):
        _launched[store, name] = copy.deepcopy(bank)
    return bank
