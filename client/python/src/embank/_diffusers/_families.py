"""Which stand-in serves which of diffusers' pipelines."""

from __future__ import annotations

from embank import _errors
from embank._diffusers._files import PipelineFiles
from embank._diffusers._flux import Flux
from embank._diffusers._pipeline import Pipeline
from embank._diffusers._pixart import PixArtAlpha, PixArtSigma
from embank._diffusers._qwen_image import QwenImage
from embank._diffusers._sana import Sana
from embank._diffusers._stable_diffusion import StableDiffusion
from embank._diffusers._stable_diffusion_3 import StableDiffusion3
from embank._diffusers._stable_diffusion_xl import StableDiffusionXL
from embank._diffusers._wan import Wan

# The start of a family's class names, its stand-in, and its variants with the same encode_prompt.
_FAMILIES: list[tuple[str, type[Pipeline], list[str]]] = [
    ("StableDiffusion", StableDiffusion, ["Img2Img", "Inpaint", "Depth2Img", "Upscale"]),
    ("StableDiffusionXL", StableDiffusionXL, ["Img2Img", "Inpaint"]),
    ("StableDiffusion3", StableDiffusion3, ["Img2Img", "Inpaint"]),
    ("Flux", Flux, ["Img2Img", "Inpaint", "Fill", "Control", "Kontext"]),
    ("PixArtAlpha", PixArtAlpha, []),
    ("PixArtSigma", PixArtSigma, []),
    ("Sana", Sana, []),
    ("Wan", Wan, ["ImageToVideo", "VideoToVideo", "VACE", "Animate"]),
    ("QwenImage", QwenImage, ["Img2Img", "Inpaint"]),
]

STAND_INS = {
    f"{family}{variant}Pipeline": stand_in
    for family, stand_in, variants in _FAMILIES
    for variant in ["", *variants]
}


def find_stand_in(files: PipelineFiles) -> type[Pipeline]:
    name = str(files.index.get("_class_name"))
    if name not in STAND_INS:
        raise _errors.Error(
            f"{files.name} is a {name}, and PromptEncoder knows only these families: "
            f"{', '.join(family for family, _, _ in _FAMILIES)}. For another pipeline, make a view "
            "of its text encoder with Client.view."
        )
    return STAND_INS[name]
