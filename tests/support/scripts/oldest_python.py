"""Run by the oldest supported Python, which has no torch. It prints the bytes that it gets."""

import multiprocessing
import sys

import embank

SENTENCES = [["Rain", "hit", "Oslo"], ["Again"], []]


def show(view):
    (batch,) = view.batches(SENTENCES, padded=True, bucket=False)
    x, mask = batch.padded()
    print(x[mask].tobytes().hex(), flush=True)


address, model, store = sys.argv[1:]
print(".".join(map(str, sys.version_info[:2])))
for shared_memory in (True, False):
    view = embank.Client(address, shared_memory=shared_memory).view(level="word")
    show(view)
child = multiprocessing.get_context("fork").Process(target=show, args=[view])
child.start()
child.join()
with embank.launch(model, store) as bank:
    assert bank.view().warm(["Rain"]).inputs == 1
