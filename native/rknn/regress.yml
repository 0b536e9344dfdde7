version: 1

targets:
  rk3588: {device: rknpu, runs-on: [self-hosted, rk3588]}

cases:
  w4-matmul:
    flags: [-O2]
    compile: |
      sdk=${RKNN_SDK:?set it to the folder rknpu2/runtime/Linux/librknn_api of rknn-toolkit2}
      c++ -std=c++17 $flags -I"$regress_include" -isystem "$sdk/include" w4_matmul.cpp \
        -L"$sdk/aarch64" -Wl,-rpath,"$sdk/aarch64" -lrknnrt -o "$out/w4_matmul"
    run: ["${out}/w4_matmul", "tokens=${tokens}", "K=${k}", "N=${n}", core=0, iterations=200]
    matrix:
      tokens: [1, 4, 32]
      k: [2048]
      n: [2048, 8192]
    read: result-line
    metrics:            # the median decides; the rest are shown
      mean_us: {gate: false}
      p95_us: {gate: false}
      token_us: {gate: false}
