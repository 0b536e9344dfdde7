// A tuning spec: sets the tile sizes of the middle layer's 64x64x64 matmul.
module attributes {transform.with_named_sequence, iree_codegen.tuning_spec_with_default_entrypoint} {
  transform.named_sequence @middle_layer(%op: !transform.any_op {transform.readonly})
      -> (!transform.any_op, !transform.any_param) {
    %batch, %m, %n, %k = transform.iree.match.contraction %op, lhs_type = f16, rhs_type = f16, output_type = f32
        : !transform.any_op -> !transform.param<i64>
    transform.iree.match.dims_equal %m, [64] : !transform.param<i64>
    transform.iree.match.dims_equal %n, [64] : !transform.param<i64>
    transform.iree.match.dims_equal %k, [64] : !transform.param<i64>
    %tiles = transform.param.constant #iree_codegen.compilation_info<
      lowering_config = #iree_gpu.lowering_config<{
        workgroup = [32, 32, 0], reduction = [0, 0, 32], subgroup_basis = [[2, 2, 1], [0, 1, 2]],
        mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, promote_operands = [0, 1]}>,
      translation_info = #iree_codegen.translation_info<
        pipeline = #iree_gpu.pipeline<VectorDistribute> workgroup_size = [256, 1, 1] subgroup_size = 64>
    > -> !transform.any_param
    transform.yield %op, %tiles : !transform.any_op, !transform.any_param
  }

  transform.named_sequence @configure(%op: !transform.any_op {transform.readonly},
                                      %tiles: !transform.any_param {transform.readonly}) {
    transform.annotate %op "compilation_info" = %tiles : !transform.any_op, !transform.any_param
    transform.yield
  }

  transform.named_sequence @__kernel_config(%executable: !transform.any_op {transform.consumed})
      -> !transform.any_op attributes {iree_codegen.tuning_spec_entrypoint} {
    %tuned = transform.foreach_match in %executable @middle_layer -> @configure
        : (!transform.any_op) -> !transform.any_op
    transform.yield %tuned : !transform.any_op
  }
}
