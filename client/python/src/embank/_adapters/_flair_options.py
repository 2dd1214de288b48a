"""Arguments that flair and its fork ACE spell alike."""

from __future__ import annotations

from embank import _errors


def parse_layers(layers: str | int) -> list[int] | str:
    """From "-1,-2" or "all". YAML reads a lone layer as a number."""
    if layers == "all":
        return "all"
    try:
        return [int(layer) for layer in str(layers).split(",")]
    except ValueError:
        raise _errors.ViewError(
            f'layers is {layers!r}. Give "all", or a text such as "-1,-2".'
        ) from None


def refuse_fine_tuning(fine_tune: bool) -> None:
    if fine_tune:
        raise ValueError("embank serves frozen features only, so fine_tune must be false.")
