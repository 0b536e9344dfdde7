// Two batched f16 layers. Between them the batch is padded to 35, and the rows are doubled.
!input = tensor<32x16x3xf16>
!expansion = tensor<32x3x128xf16>
!hidden = tensor<32x16x128xf16>
!padded = tensor<35x16x128xf16>
!doubled = tensor<35x32x128xf16>
!reduction = tensor<35x128x32xf16>
!output = tensor<35x32x32xf16>

func.func @main(%input: !input, %expansion: !expansion, %reduction: !reduction) -> (!output, !hidden) {
  %zero = arith.constant 0.0 : f16
  %padding = arith.constant 1.0 : f16
  %new_hidden = tensor.empty() : !hidden
  %no_hidden = linalg.fill ins(%zero : f16) outs(%new_hidden : !hidden) -> !hidden
  %hidden = linalg.batch_matmul ins(%input, %expansion : !input, !expansion) outs(%no_hidden : !hidden) -> !hidden
  %padded = tensor.pad %hidden low[1, 0, 0] high[2, 0, 0] {
  ^body(%batch: index, %row: index, %column: index):
    tensor.yield %padding : f16
  } : !hidden to !padded
  %doubled = tensor.concat dim(1) %padded, %padded : (!padded, !padded) -> !doubled
  %new_output = tensor.empty() : !output
  %no_output = linalg.fill ins(%zero : f16) outs(%new_output : !output) -> !output
  %output = linalg.batch_matmul ins(%doubled, %reduction : !doubled, !reduction) outs(%no_output : !output) -> !output
  return %output, %hidden : !output, !hidden
}
