# Changes that only show if an operand is already NaN or infinite. They are warnings, since they
# would otherwise condemn nearly every network. Where a rewrite exists, a rule with the effect
# `same` carries it, so that a model which is migrated anyway keeps this behaviour too.
registry: paddle
rules:
  - name: extremum-of-nan
    summary: a NaN in the first operand gives the second operand before 3.1.0, and NaN from then on
    <<:
      - &extremum
        ops: {program: elementwise_max, pir: maximum}
        also: {program: [elementwise_min], pir: [minimum]}
        since: 3.1.0
        when: &floats [{input: 0, of: dtype, one_of: [float32, float64]}]
      - &warning {effect: differs, engine: a NaN or an infinity in its input}

  - name: extremum-of-nan-kept
    summary: a migration keeps what a maximum or minimum makes of NaN
    <<: *extremum
    effect: same
    up: &by-comparison [{do: rewrite, name: extremum_by_comparison}]
    down: *by-comparison

  - name: sign-of-nan
    summary: the sign of NaN is 0 in Paddle 1.8, and NaN later
    <<:
      - &sign {ops: {program: sign}, after: 1.8.5, since: 2.6.2, when: *floats}
      - *warning

  - name: sign-of-nan-kept
    summary: a migration keeps the sign of NaN
    <<: *sign
    effect: same
    up: [{do: rewrite, name: sign_of_nan_as_zero}]
    down: [{do: rewrite, name: keep_nan}]

  - name: vector-kernels-of-paddle-1
    ops: {program: relu}
    also:
      program: [
        sigmoid, logsigmoid, tanh, stanh, exp, log, log1p, softplus, soft_relu, argsort,
        reduce_max, reduce_min, elementwise_mod,
      ]
    summary: Paddle 1.8 treats NaN and infinities otherwise than later releases
    <<: *warning
    after: 1.8.5
    since: 2.6.2
    when: *floats

  - name: reduction-of-nan
    ops: {program: reduce_max}
    also: {program: [reduce_min, reduce_amax, reduce_amin, top_k]}
    summary: a NaN may be passed over before 3.0.0, and always wins from then on
    <<: *warning
    after: 2.6.2
    since: 3.0.0
    when: *floats

  - name: angle-of-nan
    ops: {program: angle, pir: angle}
    summary: the angle of NaN was 0, and became NaN
    <<: *warning
    since: 3.1.0

  - name: linear-interpolation-of-nan
    ops: {program: linear_interp_v2, pir: linear_interp}
    summary: a NaN spreads to other neighbours
    <<: *warning
    since: 3.3.0

  - name: rsqrt-of-smallest
    ops: {program: rsqrt}
    summary: Paddle 1.8 is accurate at the bottom of float32's range, and later releases are not
    effect: differs
    engine: an input below 2.4e-38
    after: 1.8.5
    since: 2.6.2
