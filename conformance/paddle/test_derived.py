"""Rewrites that come from signatures and stamps, not from rules, judged by the real releases."""

import pytest

from opledger import Ledger, MigrationRefused, check, migrate
from tools.sweep import lab

RETYPED = [
    "F.interpolate({x|dyn|img}, scale_factor={0.7|1.1|1.7|1/3|5/3|5/6|2.3|1.5}, mode='nearest')",
    "F.interpolate({dyn|img}, scale_factor={0.7|1.1|5/3|2}, mode={'bilinear'|'bicubic'})",
    "F.interpolate(P.tile(x, [1, 1, 5, 15]), None, {0.7|1.1|0.9}, {'nearest'|'bilinear'})",
    "F.interpolate(img, scale_factor=[0.7, 1.3], mode='bilinear', align_corners=True)",
    "F.interpolate(xd, scale_factor=1.3, mode='bilinear')",
    "F.interpolate(x, size=[5, 9], mode='bilinear')",
    "F.interpolate(vol, scale_factor=1.4, mode='trilinear', data_format='NCDHW')",
    "F.leaky_relu({x|xd}, {0.3|0.25})",
    "P._C_ops.leaky_relu_(x * 2, 0.3)",
    "F.softplus({x|xd}, 1.7, 3.3)",
    "P.logit(prob, 0.15)",
    "F.pad({x|xd}, [1, 0, 2, 1], value={0.1|-inf})",
    "nn.GroupNorm(2, 4, epsilon=0.003)(x)",
    "F.{max_pool2d|avg_pool2d}(x, 3, 2, [1, 0, 0, 1])",
    "F.avg_pool3d(vol, 2, 3, 1)",
    "F.lp_pool2d(x, 2.0, 3, 1)",
    "P.kthvalue(m, 3)",
    "P.expand_as(v, x)",
    "P.repeat_interleave(m, 3, 0)",
]
LITERALS = [
    "P.assign(np.array([1, 0, -7], '{float32|float64|int32|int64|bool}')), x * 2",
    "P.assign(np.array([0.1, inf, 1e-30], '{float32|float64}')), x * 2",
    "P.assign(np.array([2**40 + 1, -3], 'int64')), x * 2",
    "P.static.setitem({x|xd} * 1, (0, 1), {2.7|np.arange(6.0)})",
    "P.static.setitem(P.cast(x, '{int32|int64}'), (1, slice(1, 3)), -4)",
]
JOURNEYS = [
    (RETYPED, "3.3.1-pir", ["3.0.0", "3.1.0", "3.2.2", "3.3.0"]),
    (RETYPED, "3.0.0-pir", ["3.1.1", "3.3.0", "3.3.1"]),
    (LITERALS, "2.6.2", ["3.0.0", "3.3.1"]),
    (LITERALS, "3.0.0", ["2.6.2", "3.3.1"]),
    # A second operator that needs a rewrite makes the model get the target's stamps.
    ([f"{line}, P.round(x)" for line in LITERALS], "2.6.2", ["3.3.1"]),
    ([f"{line}, P.round(x)" for line in LITERALS], "3.0.0", ["3.3.1"]),
]


@pytest.mark.parametrize(
    ("lines", "source", "targets"), JOURNEYS, ids=[f"{n}-{j[1]}" for n, j in enumerate(JOURNEYS)]
)
def test_verdicts_hold_and_migrations_match(lines, source, targets, tmp_path):
    expressions = [expression for line in lines for expression in lab.expand(line)]
    wanted = [lab.Case(source, expression) for expression in expressions]
    wanted += [lab.Case(source, lab.expand(line)[0], nested=True) for line in lines]
    cases = lab.export(wanted)
    assert len(cases) > 0.8 * len(wanted)

    verdicts, migrated = {}, {}
    with Ledger.catalog() as catalog:
        for index, (case, target) in enumerate((c, t) for c in cases for t in targets):
            options = {"target": f"paddle@{target}", "ledger": catalog}
            verdicts[case, target] = check(case.folder, **options).verdict
            try:
                migrate(case.folder, output=tmp_path / str(index), **options)
                migrated[case, target] = tmp_path / str(index)
            except MigrationRefused as refusal:
                print(f"\nrefused {case} on {target}: {refusal.blockers[0]}", end="")
    runs = lab.run(
        [(case.folder, case.release) for case in cases]
        + [(case.folder, target) for case, target in verdicts]
        + [(folder, target) for (_, target), folder in migrated.items()]
    )

    def difference(case, folder, target):
        return lab.difference(runs[folder, target], runs[case.folder, case.release], "finite")

    wrong = []
    for (case, target), verdict in verdicts.items():
        before = difference(case, case.folder, target)
        if (verdict == "ok" and before) or (verdict == "fails" and not before):
            wrong.append(f"{case} is called {verdict} on {target}: {before or 'it works'}")
        if (case, target) in migrated and (
            after := difference(case, migrated[case, target], target)
        ):
            wrong.append(f"{case} migrated to {target}: {after}")
    print(f"\n{source}: {len(migrated)} of {len(verdicts)} migrations were written")
    assert not wrong, "\n".join(wrong)
    assert len(migrated) > 0.7 * len(verdicts)
