// The tail of a Llama 8B feed-forward block, for a batch of 4 sequences of any length: the gate,
// the down projection, the residual, and the sum of squares that the next RMSNorm starts from.
!hidden = tensor<4x?x14336xf16>
!tokens = tensor<4x?x4096xf16>
!wide = tensor<4x?x4096xf32>
!norms = tensor<4x?xf32>
!weights = tensor<4096x14336xf16>

#each = affine_map<(batch, token, i) -> (batch, token, i)>
#pointwise = {indexing_maps = [#each, #each, #each], iterator_types = ["parallel", "parallel", "parallel"]}
#projection = {
  indexing_maps = [
    affine_map<(batch, token, n, k) -> (batch, token, k)>,
    affine_map<(batch, token, n, k) -> (n, k)>,
    affine_map<(batch, token, n, k) -> (batch, token, n)>
  ],
  iterator_types = ["parallel", "parallel", "parallel", "reduction"]
}
#row_sum = {
  indexing_maps = [#each, affine_map<(batch, token, i) -> (batch, token)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @main(%any_up: !hidden, %any_gate: !hidden, %down: !weights, %any_skip: !tokens) -> (!tokens, !norms) {
  %zero = arith.constant 0.0 : f32
  %token_axis = arith.constant 1 : index
  %given_length = tensor.dim %any_up, %token_axis : !hidden
  %length = util.assume.int %given_length<umin = 32, umax = 131040, udiv = 32> : index
  %up = flow.tensor.tie_shape %any_up : !hidden{%length}
  %gate = flow.tensor.tie_shape %any_gate : !hidden{%length}
  %skip = flow.tensor.tie_shape %any_skip : !tokens{%length}

  %new_hidden = tensor.empty(%length) : !hidden
  %gated = linalg.generic #pointwise ins(%up, %gate : !hidden, !hidden) outs(%new_hidden : !hidden) {
  ^body(%value: f16, %opening: f16, %unused: f16):
    %passed = arith.mulf %value, %opening : f16
    linalg.yield %passed : f16
  } -> !hidden

  %new_wide = tensor.empty(%length) : !wide
  %no_projection = linalg.fill ins(%zero : f32) outs(%new_wide : !wide) -> !wide
  %projected = linalg.generic #projection ins(%gated, %down : !hidden, !weights) outs(%no_projection : !wide) {
  ^body(%value: f16, %weight: f16, %so_far: f32):
    %wide_value = arith.extf %value : f16 to f32
    %wide_weight = arith.extf %weight : f16 to f32
    %term = arith.mulf %wide_value, %wide_weight : f32
    %sum = arith.addf %so_far, %term : f32
    linalg.yield %sum : f32
  } -> !wide

  %new_tokens = tensor.empty(%length) : !tokens
  %output = linalg.generic #pointwise ins(%skip, %projected : !tokens, !wide) outs(%new_tokens : !tokens) {
  ^body(%residual: f16, %update: f32, %unused: f16):
    %narrow_update = arith.truncf %update : f32 to f16
    %sum = arith.addf %residual, %narrow_update : f16
    linalg.yield %sum : f16
  } -> !tokens

  %new_norms = tensor.empty(%length) : !norms
  %no_norms = linalg.fill ins(%zero : f32) outs(%new_norms : !norms) -> !norms
  %squares = linalg.generic #row_sum ins(%output : !tokens) outs(%no_norms : !norms) {
  ^body(%value: f16, %so_far: f32):
    %wide_value = arith.extf %value : f16 to f32
    %square = arith.mulf %wide_value, %wide_value : f32
    %sum = arith.addf %so_far, %square : f32
    linalg.yield %sum : f32
  } -> !norms
  return %output, %squares : !tokens, !norms
}
