"""Print the sweep's figures, and every fault: python -m conformance.paddle.sweep [SOURCE...]"""

import sys

from conformance.paddle.sweep import survey
from opledger import Ledger


def main(sources: list[str]) -> int:
    faults = []
    print("| saved by | target | good pairs | called ok | broken pairs | repaired | refused |")
    with Ledger.catalog() as catalog:
        for source in sources:
            pairs = survey.judge(survey.sweep(source), catalog)
            faults += survey.faults(pairs)
            for target in survey.ANCHORS[source]:
                row = (source, target, *survey.counts(pairs, target))
                print("|", " | ".join(map(str, row)), "|", flush=True)
    print(*faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(survey.ANCHORS)))
