# Conflict against displacement and kernel width.
version: 1
seeds: 10
experiments:
  displacement:
    conflict: [nw, rbfn]
    step: [0.5, 1.0, 1.5]
    width: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7,
            1.8, 1.9, 2.0]
quick:
  seeds: 2
  experiments:
    displacement:
      conflict: [nw, rbfn]
      width: [0.1, 0.3, 0.6, 1.0, 2.0]
