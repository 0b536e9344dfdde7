// A UNet in miniature: down, cross-attention on the prompt, a middle layer, up, and a skip connection.
module @unet {
  util.global private @down = #stream.parameter.named<"model"::"down"> : tensor<64x4x2x2xf16>
  util.global private @middle = #stream.parameter.named<"model"::"middle"> : tensor<64x64xf16>
  util.global private @up = #stream.parameter.named<"model"::"up"> : tensor<16x64xf16>

  func.func @forward(%latents: tensor<1x4x16x16xf16>, %prompt: tensor<16x64xf16>, %text: tensor<64xf16>,
                     %guidance: tensor<1xf16>) -> tensor<1x4x16x16xf16> {
    %w_down = util.global.load @down : tensor<64x4x2x2xf16>
    %w_middle = util.global.load @middle : tensor<64x64xf16>
    %w_up = util.global.load @up : tensor<16x64xf16>
    %zero = arith.constant 0.0 : f32
    %narrow = tensor.empty() : tensor<16x64xf32>
    %square = tensor.empty() : tensor<64x64xf32>
    %narrow_zeros = linalg.fill ins(%zero : f32) outs(%narrow : tensor<16x64xf32>) -> tensor<16x64xf32>
    %square_zeros = linalg.fill ins(%zero : f32) outs(%square : tensor<64x64xf32>) -> tensor<64x64xf32>

    %features = tensor.empty() : tensor<1x64x8x8xf32>
    %text_f32 = arith.extf %text : tensor<64xf16> to tensor<64xf32>
    %bias = linalg.broadcast ins(%text_f32 : tensor<64xf32>) outs(%features : tensor<1x64x8x8xf32>)
        dimensions = [0, 2, 3]
    %down = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
        ins(%latents, %w_down : tensor<1x4x16x16xf16>, tensor<64x4x2x2xf16>)
        outs(%bias : tensor<1x64x8x8xf32>) -> tensor<1x64x8x8xf32>
    %hidden_f32 = tensor.collapse_shape %down [[0, 1], [2, 3]] : tensor<1x64x8x8xf32> into tensor<64x64xf32>
    %hidden = arith.truncf %hidden_f32 : tensor<64x64xf32> to tensor<64x64xf16>

    %scores = linalg.matmul ins(%prompt, %hidden : tensor<16x64xf16>, tensor<64x64xf16>)
        outs(%narrow_zeros : tensor<16x64xf32>) -> tensor<16x64xf32>
    %attention_f32 = linalg.softmax dimension(0) ins(%scores : tensor<16x64xf32>)
        outs(%narrow : tensor<16x64xf32>) -> tensor<16x64xf32>
    %attention = arith.truncf %attention_f32 : tensor<16x64xf32> to tensor<16x64xf16>
    %columns = tensor.empty() : tensor<64x16xf16>
    %values = linalg.transpose ins(%prompt : tensor<16x64xf16>) outs(%columns : tensor<64x16xf16>)
        permutation = [1, 0]
    %context = linalg.matmul ins(%values, %attention : tensor<64x16xf16>, tensor<16x64xf16>)
        outs(%square_zeros : tensor<64x64xf32>) -> tensor<64x64xf32>
    %attended_f32 = arith.addf %hidden_f32, %context : tensor<64x64xf32>
    %attended = arith.truncf %attended_f32 : tensor<64x64xf32> to tensor<64x64xf16>

    %mixed = linalg.matmul ins(%w_middle, %attended : tensor<64x64xf16>, tensor<64x64xf16>)
        outs(%square_zeros : tensor<64x64xf32>) -> tensor<64x64xf32>
    %middle_f32 = math.tanh %mixed : tensor<64x64xf32>
    %middle = arith.truncf %middle_f32 : tensor<64x64xf32> to tensor<64x64xf16>

    %up_f32 = linalg.matmul ins(%w_up, %middle : tensor<16x64xf16>, tensor<64x64xf16>)
        outs(%narrow_zeros : tensor<16x64xf32>) -> tensor<16x64xf32>
    %up = arith.truncf %up_f32 : tensor<16x64xf32> to tensor<16x64xf16>
    %patches = tensor.expand_shape %up [[0, 1, 2, 3], [4, 5]] output_shape [1, 4, 2, 2, 8, 8]
        : tensor<16x64xf16> into tensor<1x4x2x2x8x8xf16>
    %pixels = tensor.empty() : tensor<1x4x8x2x8x2xf16>
    %shuffled = linalg.transpose ins(%patches : tensor<1x4x2x2x8x8xf16>) outs(%pixels : tensor<1x4x8x2x8x2xf16>)
        permutation = [0, 1, 4, 2, 5, 3]
    %noise = tensor.collapse_shape %shuffled [[0], [1], [2, 3], [4, 5]]
        : tensor<1x4x8x2x8x2xf16> into tensor<1x4x16x16xf16>

    %image = tensor.empty() : tensor<1x4x16x16xf16>
    %scale = linalg.broadcast ins(%guidance : tensor<1xf16>) outs(%image : tensor<1x4x16x16xf16>)
        dimensions = [1, 2, 3]
    %step = arith.mulf %noise, %scale : tensor<1x4x16x16xf16>
    %result = arith.subf %latents, %step : tensor<1x4x16x16xf16>
    return %result : tensor<1x4x16x16xf16>
  }
}
