// Squares modulo 16.
func.func @main(%x: !FHE.eint<4>) -> !FHE.eint<4> {
  %table = arith.constant dense<[0, 1, 4, 9, 0, 9, 4, 1, 0, 1, 4, 9, 0, 9, 4, 1]> : tensor<16xi64>
  %square = "FHE.apply_lookup_table"(%x, %table) : (!FHE.eint<4>, tensor<16xi64>) -> !FHE.eint<4>
  return %square : !FHE.eint<4>
}
