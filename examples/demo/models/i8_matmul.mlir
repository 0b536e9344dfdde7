// A quantised linear layer: 256 rows of activations against 256 rows of weights, summed in i32.
!rows = tensor<256x512xi8>
!sums = tensor<256x256xi32>

#row_by_row = {
  indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>,
    affine_map<(m, n, k) -> (n, k)>,
    affine_map<(m, n, k) -> (m, n)>
  ],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @main(%activations: !rows, %weights: !rows) -> !sums {
  %zero = arith.constant 0 : i32
  %new = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : i32) outs(%new : !sums) -> !sums
  %sums = linalg.generic #row_by_row ins(%activations, %weights : !rows, !rows) outs(%zeros : !sums) {
  ^body(%activation: i8, %weight: i8, %so_far: i32):
    %wide_activation = arith.extsi %activation : i8 to i32
    %wide_weight = arith.extsi %weight : i8 to i32
    %term = arith.muli %wide_activation, %wide_weight : i32
    %sum = arith.addi %so_far, %term : i32
    linalg.yield %sum : i32
  } -> !sums
  return %sums : !sums
}
