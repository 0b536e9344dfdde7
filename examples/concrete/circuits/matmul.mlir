func.func @main(%x: tensor<3x4x!FHE.eint<6>>) -> tensor<3x2x!FHE.eint<6>> {
  %weights = arith.constant dense<[[1, 2], [3, 4], [5, 0], [1, 2]]> : tensor<4x2xi7>
  %product = "FHELinalg.matmul_eint_int"(%x, %weights)
    : (tensor<3x4x!FHE.eint<6>>, tensor<4x2xi7>) -> tensor<3x2x!FHE.eint<6>>
  return %product : tensor<3x2x!FHE.eint<6>>
}
