// Class scores for 3 images at 7 positions, to probabilities.
!scores = !torch.vtensor<[3,1000,7],f16>
func.func @main(%scores: !scores) -> !scores
    attributes {torch.onnx_meta.opset_version = 17 : si64, torch.onnx_meta.ir_version = 8 : si64} {
  %shares = torch.operator "onnx.Softmax"(%scores) {torch.onnx.axis = 1 : si64} : (!scores) -> !scores
  return %shares : !scores
}
