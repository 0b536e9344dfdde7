// Calls the model, which is another module, once for each denoising step.
module @pipeline {
  func.func private @unet.forward(tensor<1x4x16x16xf16>, tensor<16x64xf16>, tensor<64xf16>, tensor<1xf16>)
      -> tensor<1x4x16x16xf16>

  func.func @denoise(%start: tensor<1x4x16x16xf16>, %prompt: tensor<16x64xf16>, %text: tensor<64xf16>,
                     %guidance: tensor<1xf16>) -> tensor<1x4x16x16xf16> {
    %first = arith.constant 0 : index
    %one = arith.constant 1 : index
    %steps = arith.constant 3 : index
    %result = scf.for %step = %first to %steps step %one iter_args(%latents = %start) -> tensor<1x4x16x16xf16> {
      %next = func.call @unet.forward(%latents, %prompt, %text, %guidance)
          : (tensor<1x4x16x16xf16>, tensor<16x64xf16>, tensor<64xf16>, tensor<1xf16>) -> tensor<1x4x16x16xf16>
      scf.yield %next : tensor<1x4x16x16xf16>
    }
    return %result : tensor<1x4x16x16xf16>
  }
}
