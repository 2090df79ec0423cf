# Interpolation, sampling and pooling.
registry: paddle
rules:
  - name: old-interpolation-step
    ops: {program: bilinear_interp}
    also: {program: [nearest_interp]}
    effect: differs
    summary: >-
      given a scale, the step between samples is old size / new size before 3.0.0, and
      1 / scale from then on
    after: 2.6.2
    since: 3.0.0
    when: [{attr: align_corners, eq: false}, {test: scale_leaves_a_fraction}]
    up: [{do: rewrite, name: interpolate_to_fixed_size}]

  - name: average-of-overhanging-window
    ops: {program: pool2d}
    also: {program: [pool3d]}
    effect: differs
    summary: >-
      Paddle 1.8 divides by the whole window even where ceil_mode pushes it past the padding,
      and later releases by the part within
    after: 1.8.5
    since: 2.6.2
    when:
      - {attr: pooling_type, eq: avg}
      - {attr: ceil_mode, eq: true}
      - {attr: exclusive, eq: false}
      - {test: last_window_overhangs}

  - name: grid_sample-nearest-ties
    ops: {program: grid_sampler, pir: grid_sample}
    effect: differs
    summary: a point halfway between two pixels may take the other one from 3.2.0 on
    since: 3.2.0
    when: [{attr: mode, eq: nearest}]

  - name: interpolation-size-precision
    ops: {program: bilinear_interp_v2}
    also:
      program: [
        nearest_interp_v2, bicubic_interp_v2, linear_interp_v2, trilinear_interp_v2,
        bilinear_interp, nearest_interp,
      ]
    effect: differs
    summary: &size-precision >-
      side times scale is worked out in float32 before 3.3.0 and in float64 from then on,
      which gives another output size for this scale
    since: 3.3.0
    when: [{test: size_depends_on_precision}]

  # In PIR the attribute's own type changes, so the signatures show all but a scale that is a tensor.
  - name: interpolation-size-precision-of-a-tensor
    ops: {pir: bilinear_interp}
    also: {pir: [nearest_interp, bicubic_interp, linear_interp, trilinear_interp]}
    aliases: {pir: {Scale: scale_tensor, SizeTensor: size_tensor, OutSize: out_size}}
    effect: differs
    summary: *size-precision
    since: 3.3.0
    when: [{input: Scale, present: true}, {test: size_depends_on_precision}]
