// Projects 64 points onto 8 axes, shifts each axis by its number, and measures from 3 anchors.
!grid = tensor<64x8xf32>
!offsets = tensor<64x8x3xf32>
#flat = affine_map<(point, axis) -> (point, axis)>
#deep = affine_map<(point, axis, anchor) -> (point, axis, anchor)>
#shift = {indexing_maps = [#flat, #flat], iterator_types = ["parallel", "parallel"]}
#spread = {
  indexing_maps = [affine_map<(point, axis, anchor) -> (point, axis)>, #deep, #deep],
  iterator_types = ["parallel", "parallel", "parallel"]
}

func.func @main(%points: tensor<64x2xf32>, %axes: tensor<2x8xf32>, %anchors: !offsets) -> !offsets {
  %zero = arith.constant 0.0 : f32
  %new_grid = tensor.empty() : !grid
  %zeros = linalg.fill ins(%zero : f32) outs(%new_grid : !grid) -> !grid
  %projected = linalg.matmul ins(%points, %axes : tensor<64x2xf32>, tensor<2x8xf32>) outs(%zeros : !grid) -> !grid
  %shifted = linalg.generic #shift ins(%projected : !grid) outs(%new_grid : !grid) {
  ^body(%value: f32, %unused: f32):
    %axis = linalg.index 1 : index
    %whole = arith.index_cast %axis : index to i32
    %amount = arith.sitofp %whole : i32 to f32
    %moved = arith.addf %value, %amount : f32
    linalg.yield %moved : f32
  } -> !grid
  %new_offsets = tensor.empty() : !offsets
  %offsets = linalg.generic #spread ins(%shifted, %anchors : !grid, !offsets) outs(%new_offsets : !offsets) {
  ^body(%value: f32, %anchor: f32, %unused: f32):
    %offset = arith.subf %value, %anchor : f32
    linalg.yield %offset : f32
  } -> !offsets
  return %offsets : !offsets
}
