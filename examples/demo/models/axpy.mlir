// a * x + y, element by element.
func.func @main(%a: tensor<4xf32>, %x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %scaled = arith.mulf %a, %x : tensor<4xf32>
  %sum = arith.addf %scaled, %y : tensor<4xf32>
  return %sum : tensor<4xf32>
}
