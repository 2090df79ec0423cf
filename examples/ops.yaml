# yaml-language-server: $schema=../schemas/operator-file.json
# A team's own operators. Record them with: opledger import source ops.yaml --as local@1.0
ops:
  - op: resize
    signature:
      inputs: [X, {name: Size, optional: true}]
      outputs: [Out]
      attrs:
        - {name: mode, default: bilinear}
        - {name: align_corners, default: false}
    version:
      - checkpoint: Let callers choose the corner alignment.
        action:
          - add_attr: align_corners
            comment: Whether corner pixels line up.
            default: true
      - checkpoint: Align centres by default, and take the size as a tensor.
        action:
          - modify_attr: align_corners
            default: false
          - add_input: Size

  - op: rms_norm
    signature:
      inputs: [X, Scale]
      outputs: [Out]
      attrs:
        - {name: epsilon, type: float32, default: 1e-5}
        - {name: axes, type: "int32[]", default: [-1]}
    version:
      - checkpoint: Add epsilon under the root, where it was added after it.
        action:
          - fix_bug: Results differ unless epsilon is 0.

passes:
  - pass: fuse_resize_norm
    combinations:
      - [resize <= 2, rms_norm >= 1]

rules:
  - name: rms_norm-epsilon-under-root
    ops: {default: rms_norm}
    version: 1
    effect: differs
    summary: epsilon moved under the square root
    when: [{attr: epsilon, ne: 0}]
