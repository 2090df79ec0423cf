# The operators of a small signal library, as released in 1.0.
ops:
  - op: norm
    version:
      - checkpoint: Guard against dividing by zero.
        action: [{add_attr: eps, default: 1e-5}]
  - op: clip
    version:
      - checkpoint: Offer a smooth curve.
        action: [{add_attr: soft, default: false}]
  - op: gain
    version:
      - checkpoint: Add a bias.
        action: [{add_attr: bias, default: 0.0}]
