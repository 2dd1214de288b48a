"""A LoRA on a small Stable Diffusion, with caption dropout and shuffled tags, and no text encoder.

python diffusion_lora.py [--model stable-diffusion-v1-5/stable-diffusion-v1-5 --size 512]
"""

import argparse
import itertools
import random

import torch
from diffusers import DDPMScheduler, StableDiffusionPipeline
from peft import LoraConfig, get_peft_model_state_dict

from embank.diffusers import PromptEncoder

COLOURS = ("red", "green", "blue")
SHAPES = ("disc", "square")
CAPTION_DROPOUT = 0.1


def draw(colour: str, shape: str, size: int) -> torch.Tensor:
    """[3, size, size], from -1 to 1."""
    axis = torch.linspace(-1, 1, size)
    points = torch.stack(torch.meshgrid(axis, axis, indexing="ij"))
    distance = points.norm(dim=0) if shape == "disc" else points.abs().amax(0)
    image = -torch.ones(3, size, size)
    image[COLOURS.index(colour), distance < 0.6] = 1
    return image


def vary(caption: str) -> str:
    """A caption that the store lacks is encoded when it first comes up."""
    tags = caption.split(", ")
    return "" if random.random() < CAPTION_DROPOUT else ", ".join(random.sample(tags, len(tags)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="segmind/tiny-sd")
    parser.add_argument("--store", default="bank")
    parser.add_argument("--out", default="lora")
    parser.add_argument("--size", type=int, default=256, help="of the images, in pixels")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    flags = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    pairs = list(itertools.product(COLOURS, SHAPES))
    captions = [f"{colour} {shape}, flat icon, black background" for colour, shape in pairs]
    encoder = PromptEncoder(flags.model, store=flags.store)
    encoder.warm([*captions, ""])

    pipeline = StableDiffusionPipeline.from_pretrained(
        flags.model, text_encoder=None, tokenizer=None, safety_checker=None
    ).to(device)
    unet, vae = pipeline.unet.requires_grad_(False), pipeline.vae.requires_grad_(False)
    scheduler = DDPMScheduler.from_config(pipeline.scheduler.config)
    images = torch.stack([draw(*pair, flags.size) for pair in pairs]).to(device)
    latents = vae.encode(images).latent_dist.mean * vae.config.scaling_factor

    def compute_loss(prompts: list[str], seed: int) -> torch.Tensor:
        states, _ = encoder.encode_prompt(prompts, device, 1, do_classifier_free_guidance=False)
        generator = torch.Generator().manual_seed(seed)
        noise = torch.randn(latents.shape, generator=generator).to(device)
        times = torch.randint(len(scheduler), [len(latents)], generator=generator).to(device)
        predicted = unet(scheduler.add_noise(latents, noise, times), times, states).sample
        return torch.nn.functional.mse_loss(predicted, noise)

    print(f"Loss before training: {compute_loss(captions, seed=0):.4f}")
    unet.add_adapter(LoraConfig(r=8, target_modules=["to_q", "to_k", "to_v", "to_out.0"]))
    trained = [each for each in unet.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, flags.learning_rate)
    for step in range(1, flags.steps + 1):
        loss = compute_loss([vary(caption) for caption in captions], seed=step)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
    print(f"Loss after training: {compute_loss(captions, seed=0):.4f}")
    pipeline.save_lora_weights(flags.out, get_peft_model_state_dict(unet))


if __name__ == "__main__":
    main()
