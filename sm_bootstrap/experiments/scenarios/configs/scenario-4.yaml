# The baseline, which compares each fold with the true world.
version: 1
seeds: 5
experiments:
  no-noise:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
  sensor-noise:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensor_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  actuator-noise:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    actuator_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  noise:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
quick:
  seeds: 2
  experiments:
    noise:
      conflict: truth
      set: [se2_holonomic_2, se2_nonholonomic_1]
      noise: [0, 0.05, 0.25]
