version: 1

cases:
  dot:
    flags: [-O2]
    compile: cc $flags probes/dot.c -o "$out/dot"
    run: ["${out}/dot", "${size}"]
    matrix: {size: [1024, 65536]}
    read: result-line
    metrics:
      mean_us: {threshold: 10%}
