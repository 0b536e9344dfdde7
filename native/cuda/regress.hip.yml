version: 1

targets:
  amd: {device: rocm, runs-on: [self-hosted, amd], vars: {arch: gfx90a}}

cases:
  matmul:
    flags: &flags [-O3]
    # Without HIP_PLATFORM, hipcc hands over to nvcc where that is installed too.
    compile: &compile HIP_PLATFORM=amd hipcc -std=c++17 --offload-arch="$arch" $flags -I"$regress_include" probe.cu -o "$out/probe"
    run: ["${out}/probe", kernel=matmul, "size=${size}"]
    matrix: {size: [1024, 2048, 4096]}
    read: result-line
    metrics:            # the median decides; the rest are shown
      mean_us: {gate: false}
      p95_us: {gate: false}
      gflops: {gate: false}

  bandwidth:            # size x size floats: 64 MiB and 256 MiB each way
    flags: *flags
    compile: *compile
    run: ["${out}/probe", kernel=bandwidth, "size=${size}"]
    matrix: {size: [4096, 8192]}
    read: result-line
    metrics:
      mean_us: {gate: false}
      p95_us: {gate: false}
      gb_per_s: {gate: false}
