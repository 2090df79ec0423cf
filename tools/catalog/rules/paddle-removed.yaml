# ProgramDesc operators that a release dropped, and what stands in for them.
registry: paddle
rules:
  - name: pad2d-removed
    ops: {program: pad2d}
    summary: the target cannot run it; pad3d does the same
    <<: &gone-by-2 {effect: fails, direction: always, after: 1.8.5, since: 2.6.2}
    up: [{do: rewrite, name: pad2d_as_pad3d}]

  - name: flatten-removed
    ops: {program: flatten}
    summary: the target lacks it; flatten2 does the same
    <<: *gone-by-2
    up: [{do: rewrite, name: successor, args: {op: flatten2}}]

  - name: squeeze-removed
    ops: {program: squeeze}
    summary: the target lacks it; squeeze2 does the same
    <<: *gone-by-2
    up: [{do: rewrite, name: successor, args: {op: squeeze2}}]

  - name: unsqueeze-removed
    ops: {program: unsqueeze}
    summary: the target lacks it; unsqueeze2 does the same
    <<: *gone-by-2
    up: [{do: rewrite, name: successor, args: {op: unsqueeze2}}]

  - name: one_hot-removed
    ops: {program: one_hot}
    summary: the target lacks it; one_hot_v2 does the same, but keeps the last axis of the indices
    <<: *gone-by-2
    up: [{do: rewrite, name: one_hot_without_last_axis}]

  - name: diag-removed
    ops: {program: diag}
    summary: the target lacks it; diag_v2 does the same
    <<: *gone-by-2
    up: [{do: rewrite, name: successor, args: {op: diag_v2}}]

  - name: expand_as-removed
    ops: {program: expand_as}
    summary: the target lacks it; tile does the same if the sizes are fixed
    <<: *gone-by-2
    up: [{do: rewrite, name: expand_as_by_tiling}]

  - name: pad_constant_like-removed
    ops: {program: pad_constant_like}
    summary: the target lacks it; pad does the same if the sizes are fixed
    <<: *gone-by-2
    up: [{do: rewrite, name: pad_constant_like_as_pad}]

  - name: isfinite-removed
    ops: {program: isfinite}
    summary: the target only has the elementwise test, isfinite_v2
    <<: *gone-by-2
    up: &whole [{do: rewrite, name: whole_tensor_test}]

  - name: isinf-and-isnan-removed
    ops: {program: isinf}
    also: {program: [isnan]}
    summary: the target only has the elementwise tests, isinf_v2 and isnan_v2
    <<: &gone-in-3 {effect: fails, direction: always, after: 2.6.2, since: 3.0.0}
    up: *whole

  - name: fill_zeros_like-removed
    ops: {program: fill_zeros_like}
    summary: the target lacks it; fill_any_like does the same
    <<: *gone-in-3
    up: [{do: rewrite, name: successor, args: {op: fill_any_like}}]

  - name: minus-removed
    ops: {program: minus}
    summary: the target lacks it; elementwise_sub does the same
    <<: *gone-in-3
    up: [{do: rewrite, name: successor, args: {op: elementwise_sub}}]

  - name: old-interpolations-removed
    ops: {program: trilinear_interp}
    also: {program: [bicubic_interp, linear_interp]}
    summary: the target lacks it; its _v2 does the same if the output size is given
    <<: *gone-in-3
    up: [{do: rewrite, name: interpolate_with_v2}]

  - name: soft_relu-removed
    ops: {program: soft_relu}
    summary: the target lacks it; brelu, exp and log do the same
    effect: fails
    direction: always
    since: 3.1.0
    up: [{do: rewrite, name: soft_relu_by_formula}]
