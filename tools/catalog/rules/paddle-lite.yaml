# Attributes and outputs that Paddle-Lite expects, and that newer exports leave out.
registry: paddle-lite
rules:
  - name: swish-needs-beta
    ops: {program: swish}
    effect: fails
    direction: always
    until: 2.14rc0
    summary: Paddle-Lite aborts without beta, which newer exports leave out
    says: No attributes called beta found for swish
    when: [{attr: beta, present: false}]
    explains: [beta]
    up: [{do: fill_attr, name: beta, value: {type: float32, value: 1.0}}]

  - name: dropout-needs-seed
    ops: {program: dropout}
    effect: fails
    direction: always
    until: "2.12"
    summary: Paddle-Lite aborts without fix_seed and seed, which newer exports leave out
    says: No attributes called fix_seed found for dropout
    when: [{any_of: [{attr: fix_seed, present: false}, {attr: seed, present: false}]}]
    explains: [fix_seed, seed]
    up:
      - {do: fill_attr, name: fix_seed, value: false}
      - {do: fill_attr, name: seed, value: {type: int32, value: 0}}

  - name: relu6-needs-threshold
    ops: {program: relu6}
    effect: fails
    direction: always
    summary: Paddle-Lite aborts without threshold, which newer exports leave out
    says: No attributes called threshold found for relu6
    when: [{attr: threshold, present: false}]
    explains: [threshold]
    up: [{do: fill_attr, name: threshold, value: {type: float32, value: 6.0}}]

  - name: assign_value-needs-typed-list
    ops: {program: assign_value}
    effect: fails
    direction: always
    summary: Paddle-Lite reads the numbers from a list for their type, and Paddle 3 saves them in values
    says: "Check failed: op_->CheckShape()"
    when:
      - {attr: values, present: true}
      - {attr: fp32_values, present: false}
      - {attr: int32_values, present: false}
      - {attr: int64_values, present: false}
    explains: [fp32_values, int32_values, int64_values]
    up: [{do: rewrite, name: restore_typed_values}]

  - name: reshaping-needs-xshape
    ops: {program: flatten_contiguous_range}
    also: {program: [squeeze2, unsqueeze2]}
    effect: fails
    direction: always
    until: "2.12"
    summary: Paddle-Lite aborts without the output XShape, which newer exports leave out
    says: "Check failed: it != outputs_.end()"
    when: [{output: XShape, present: false}]
    up: [{do: rewrite, name: restore_unused_outputs, args: {outputs: [XShape]}}]

  - name: transpose2-needs-xshape
    ops: {program: transpose2}
    effect: fails
    direction: always
    until: "2.12"
    summary: The converted model crashes without the output XShape, which newer exports leave out
    when: [{output: XShape, present: false}]
    up: [{do: rewrite, name: restore_unused_outputs, args: {outputs: [XShape]}}]

  - name: instance_norm-needs-statistics
    ops: {program: instance_norm}
    effect: fails
    direction: always
    summary: Paddle-Lite aborts without SavedMean and SavedVariance, which newer exports leave out
    says: "Check failed: is_dispensable || is_have_output"
    when: [{any_of: [{output: SavedMean, present: false}, {output: SavedVariance, present: false}]}]
    up: [{do: rewrite, name: restore_unused_outputs, args: {outputs: [SavedMean, SavedVariance]}}]

  - name: reshape2-needs-xshape
    ops: {program: reshape2}
    effect: fails
    direction: always
    summary: Paddle-Lite aborts without the output XShape, which Paddle does without
    says: "Check failed: it != outputs_.end()"
    when: [{output: XShape, present: false}]
    up: [{do: rewrite, name: restore_unused_outputs, args: {outputs: [XShape]}}]

  - name: batch_norm-has-no-reserve
    ops: {program: batch_norm}
    effect: fails
    direction: always
    summary: Paddle-Lite aborts on the output ReserveSpace, which only training uses
    says: "no type registered for kernel [batch_norm/def] output argument [ReserveSpace]"
    when: [{output: ReserveSpace, present: true}]
    up: [{do: drop_output, name: ReserveSpace}]
