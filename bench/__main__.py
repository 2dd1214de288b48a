import argparse
import importlib
import tempfile
from pathlib import Path

from bench import common
from bench.soak import runner as soak

NAMES = (
    "accuracy",
    "flair",
    "tagger",
    "encode",
    "families",
    "prompts",
    "streaming",
    "misses",
    "corpus",
    "read",
    "sentences",
    "dataset",
    "remote",
    "training",
    "fill",
    "large",
    "repair",
    "wnut",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description="See docs/benchmarks.md.")
    parser.add_argument(
        "names", nargs="*", choices=(*NAMES, "soak"), help="default: all but `soak`"
    )
    parser.add_argument(
        "--corpora",
        type=Path,
        default=common.CORPORA,
        help="the folder with the corpora that docs/benchmarks.md lists",
    )
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to measure; needs 25 GB")
    parser.add_argument(
        "--charts", type=Path, help="a folder for the charts of `encode` and `read`"
    )
    parser.add_argument(
        "--every",
        type=int,
        default=1,
        metavar="N",
        help="take every Nth sentence, or an Nth of the work, where a benchmark can",
    )
    parser.add_argument(
        "--turns",
        type=int,
        metavar="N",
        help="of `encode`, `families`, `prompts`, `misses` and `fill`; more narrow the intervals",
    )
    parser.add_argument(
        "--only",
        type=str.lower,
        default="",
        metavar="PART",
        help="of `encode`: a model or a kind of text, as in minilm, passages or bert,passages",
    )
    soak.add_options(parser)
    arguments = parser.parse_args()
    if arguments.turns is not None and arguments.turns < 2:
        parser.error("an interval needs --turns of 2 or more")

    print(common.describe_machine())
    for name in arguments.names or NAMES:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
            if name == "soak":
                soak.run(arguments, Path(scratch))
                continue
            context = common.Context(
                arguments.corpora,
                Path(scratch),
                arguments.charts,
                arguments.every,
                arguments.turns,
                arguments.only,
            )
            importlib.import_module(f"bench.{name}").run(context)


if __name__ == "__main__":
    main()
