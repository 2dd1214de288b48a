"""The tally of a run."""

import collections
import re

_OUTCOMES = ("equal", "refused", "wrong", "crashed")


def _without_particulars(cause):
    """Its first sentence, without the folder's name and without numbers."""
    cause = re.sub(r'^model "[^"]*": |/[^ "]*/seed-\d+|@[0-9a-f]{64}', "", cause)
    return re.sub(r"\b\d+\b", "N", cause.partition(". ")[0])[:160]


def _by_count(groups):
    return sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))


def _seed_lines(groups):
    return [
        f"  {len(seeds):4}  {name}  (seeds {', '.join(map(str, seeds[:3]))})"
        for name, seeds in _by_count(groups)
    ]


class Report:
    def __init__(self):
        self.counts = collections.Counter()  # Each case is void, or has one of the _OUTCOMES.
        self.failures = collections.defaultdict(list)
        self.kept = []
        self.earlier = collections.Counter()
        self._refusals = collections.defaultdict(list)
        self._needless_refusals = collections.defaultdict(list)
        self._needless_new_ids = collections.defaultdict(list)

    @property
    def cases(self):
        return self.counts.total() - self.counts["void"]

    def add_failure(self, case, fault, detail):
        self.failures[f"{fault}: {case.kind}"].append(f"{case}\n        {detail}")

    def add_refusal(self, case, cause, is_needless):
        self.counts["refused"] += 1
        self._refusals[_without_particulars(cause)].append(case.seed)
        if is_needless:
            self._needless_refusals[case.kind].append(case.seed)

    def add_needless_new_id(self, case):
        self._needless_new_ids[case.kind].append(case.seed)

    def __str__(self):
        shares = [
            f"{self.counts[name]} {name} ({self.counts[name] / max(self.cases, 1):.1%})"
            for name in _OUTCOMES
        ]
        lines = [f"{self.cases} cases: {', '.join(shares)}. {self.counts['void']} more were void."]
        if self.earlier:
            counts = ", ".join(f"{name} in {count}" for name, count in sorted(self.earlier.items()))
            lines.append(f"The earlier release {counts}.")
        for title, groups in {
            "refusals, by cause": self._refusals,
            "refusals of edits that left the library's output as it was": self._needless_refusals,
            "new view ids where the earlier release was right": self._needless_new_ids,
        }.items():
            if groups:
                lines += ["", f"{sum(map(len, groups.values()))} {title}:", *_seed_lines(groups)]
        if self.failures:
            lines += ["", f"{sum(map(len, self.failures.values()))} failures:"]
        for name, failures in sorted(self.failures.items()):
            lines += [f"  {name}", *(f"      {failure}" for failure in failures)]
        return "\n".join([*self.kept, *lines])
