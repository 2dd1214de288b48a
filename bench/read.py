"""Word vectors from a warm store on the same host, beside the stores that users pick or write."""

import functools
from collections.abc import Callable, Mapping

from bench import charts, common
from bench.reading import contest, peers, workload
from bench.reading.peers import Array

ROUNDS = 5


def contenders(
    work: workload.Workload,
    others: Mapping[str, peers.Peer],
    loaders: Mapping[str, contest.Loader],
    padded: bool,
) -> dict[str, contest.Contender]:
    def reader(peer: peers.Peer) -> Callable[[peers.Group], Array]:
        return (lambda group: peer.padded(group)[0]) if padded else peer.packed

    def one_by_one(group: peers.Group) -> Array:
        batch = work.view.get([work.sentences[index] for index in group], padded=padded)
        return batch.padded()[0] if padded else batch.values

    def in_turn(read: Callable[[peers.Group], Array]) -> contest.Contender:
        return contest.of(lambda: map(read, work.groups))

    return {
        contest.MEMMAP: in_turn(reader(work.memmap)),
        "np.memmap, prefetch thread": contest.of(
            lambda: peers.in_threads(reader(work.memmap), work.groups)
        ),
        **{name: in_turn(reader(peer)) for name, peer in others.items()},
        **{name: functools.partial(loader.epoch, padded) for name, loader in loaders.items()},
        "embank, view.get": in_turn(one_by_one),
        "embank, view.batches": contest.of(
            lambda: (batch.padded()[0] if padded else batch.values for batch in work.epoch(padded))
        ),
    }


def run(context: common.Context) -> None:
    columns = {}
    with workload.prepare(context) as work:
        entries = work.entries()
        others = {
            "LMDB": peers.Lmdb(context.scratch / "lmdb", entries),
            "HDF5": peers.Hdf5(context.scratch / "hdf5", entries),
            "Hugging Face datasets": peers.Datasets(context.scratch / "datasets", entries),
        }
        lengths = [len(rows) for rows in entries]
        with contest.loaders(
            context.scratch, lengths, work.groups, ["Lance", "LitData"]
        ) as loaders:
            for layout in ("Padded", "Packed"):
                field = contenders(work, others, loaders, padded=layout == "Padded")
                columns[layout] = contest.race(field, ROUNDS)
                columns[f"{layout}, then read"] = contest.race(field, ROUNDS, check=True)

    for title, costs in columns.items():
        contest.print_costs(title, work.payload, costs)
    if context.charts:
        panels = {
            f"{title} batches": {
                name: work.payload / cost.wall / 1e9 for name, cost in columns[title].items()
            }
            for title in ("Padded", "Packed")
        }
        charts.save_bars(context.charts / "reading.png", panels, "GB/s of vectors", "{:.1f}")
