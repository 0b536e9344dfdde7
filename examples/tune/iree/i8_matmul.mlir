// A quantised dense layer: 256 rows of activations, against weights stored one output to a row.
func.func @main(%rows: tensor<256x512xi8>, %weights: tensor<256x512xi8>) -> tensor<256x256xi32> {
  %zeros = arith.constant dense<0> : tensor<256x256xi32>
  %product = linalg.matmul
      indexing_maps = [
        affine_map<(m, n, k) -> (m, k)>,
        affine_map<(m, n, k) -> (n, k)>,
        affine_map<(m, n, k) -> (m, n)>]
      ins(%rows, %weights : tensor<256x512xi8>, tensor<256x512xi8>)
      outs(%zeros : tensor<256x256xi32>) -> tensor<256x256xi32>
  return %product : tensor<256x256xi32>
}
