# The headline conditions of scenarios II to VI.
version: 1
seeds: 20
experiments:
  conflicts:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    conflict: [nw, rbfn]
  length:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    steps: [50, 100, 150, 200, 250, 300, 350, 400, 450, 500]
  sensor-noise:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensor_noise: 1.0
  noise:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    noise: [0.1, 0.25, 0.5]
  no-sensors:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    steps: 500
    sensors: none
  space:
    set: [se3_holonomic, se3_nonholonomic]
    pattern: S
    step: [0.5, 1.5]
  baseline:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    noise: [0, 0.1]
  swarm:
    seeds: 5
    set: [se2_holonomic_3, se2_nonholonomic_3]
    algebra: [so, gl]
  noisy-swarm:
    seeds: 5
    set: se2_holonomic_3
    algebra: so
    noise: [0.1, 0.25]
quick:
  seeds: 2
  experiments:
    length:
      set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
      steps: [50, 1000]
