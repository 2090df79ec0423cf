# The same library in 2.0: a rename, a changed value and a behaviour fix.
ops:
  - op: rms_norm
    version:
      - checkpoint: Guard against dividing by zero.
        action: [{add_attr: eps, default: 1e-5}]
      - checkpoint: Use the usual names.
        action:
          - {rename_op: norm, to: rms_norm}
          - {rename_attr: eps, to: epsilon}
  - op: clip
    version:
      - checkpoint: Offer a smooth curve.
        action: [{add_attr: soft, default: false}]
      - checkpoint: Name the curve, to make room for more.
        action: [{delete_attr: soft}, {add_attr: curve, default: hard}]
  - op: gain
    version:
      - checkpoint: Add a bias.
        action: [{add_attr: bias, default: 0.0}]
      - checkpoint: Add the bias after scaling.
        action: [{fix_bug: The bias was scaled along with the signal.}]

rules:
  - name: clip-curve
    ops: {default: clip}
    version: 2
    effect: same
    summary: soft became curve
    up:
      - {do: map_attr, name: soft, values: [[true, tanh], [false, hard]]}
      - {do: rename_attr, name: soft, to: curve}
    down:
      - {do: map_attr, name: curve, values: [[tanh, true], [hard, false]]}
      - {do: rename_attr, name: curve, to: soft}
