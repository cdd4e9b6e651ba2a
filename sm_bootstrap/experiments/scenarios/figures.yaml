# The figures of Rachuy's thesis on sensorimotor maps, by table: accuracies, and for the swarm mean
# commutativity deltas. Values follow the conditions with the last setting changing fastest.
version: 1
"7.4":
  seeds: 10
  conditions:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
  values: [
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.98, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 0.96, 0.63, 0.64, 1.00, 1.00, 0.96, 0.74, 1.00, 1.00, 0.99, 0.81,
    0.92, 0.88, 0.62, 0.60, 1.00, 1.00, 1.00, 0.94, 1.00, 1.00, 1.00, 0.93,
  ]
"7.5":
  seeds: 10
  conditions:
    conflict: rbfn
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
  values: [
    0.95, 0.95, 1.00, 1.00, 0.61, 0.64, 0.86, 0.81, 0.45, 0.44, 0.60, 0.62,
    0.94, 0.92, 1.00, 0.90, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.89, 0.88, 0.83, 0.76, 0.81, 0.79, 0.91, 0.84, 0.70, 0.68, 0.86, 0.77,
    0.71, 0.71, 0.53, 0.44, 0.99, 0.98, 0.98, 0.90, 1.00, 1.00, 1.00, 0.99,
  ]
"7.7":
  seeds: 10
  conditions:
    conflict: [nw, rbfn]
    set: [se3_holonomic, se3_nonholonomic]
    step: [0.5, 1.0, 1.5]
    pattern: [S, SA, R, RA]
  values: [
    0.56, 0.44, 0.65, 0.43, 0.95, 0.93, 0.95, 0.86, 1.00, 1.00, 0.99, 0.97,
    0.95, 0.93, 0.47, 0.64, 1.00, 1.00, 0.68, 0.74, 1.00, 1.00, 0.70, 0.72,
    0.21, 0.12, 0.33, 0.23, 0.72, 0.59, 1.00, 0.93, 0.99, 0.99, 1.00, 1.00,
    0.74, 0.68, 0.68, 0.62, 0.99, 0.96, 0.99, 0.95, 1.00, 1.00, 1.00, 1.00,
  ]
"7.9":
  seeds: 5
  conditions:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
  values: [
    1.00, 1.00, 1.00, 1.00,
  ]
"7.11":
  seeds: 5
  conditions:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensor_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  values: [
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
  ]
"7.13":
  seeds: 5
  conditions:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    actuator_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  values: [
    1.00, 1.00, 1.00, 0.99, 0.84, 0.66, 0.44, 0.20, 0.21, 0.07, 0.07,
    1.00, 1.00, 1.00, 1.00, 1.00, 0.76, 0.60, 0.16, 0.32, 0.24, 0.24,
    1.00, 1.00, 1.00, 1.00, 0.87, 0.76, 0.49, 0.38, 0.16, 0.11, 0.09,
    1.00, 1.00, 1.00, 1.00, 0.93, 0.78, 0.47, 0.29, 0.16, 0.11, 0.11,
  ]
"7.15":
  seeds: 5
  conditions:
    conflict: truth
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  values: [
    1.00, 1.00, 1.00, 0.99, 0.84, 0.66, 0.43, 0.20, 0.17, 0.10, 0.06,
    1.00, 1.00, 1.00, 1.00, 1.00, 0.76, 0.60, 0.28, 0.32, 0.20, 0.24,
    1.00, 1.00, 1.00, 1.00, 0.87, 0.76, 0.51, 0.36, 0.18, 0.16, 0.09,
    1.00, 1.00, 1.00, 1.00, 0.93, 0.80, 0.49, 0.29, 0.16, 0.11, 0.09,
  ]
"7.17":
  seeds: 5
  conditions:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    steps: [50, 100, 150, 200, 250, 300, 350, 400, 450, 500, 550, 600, 650, 700, 750, 800, 850,
            900, 950, 1000]
  values: [
    0.49, 0.80, 0.91, 0.99, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.56, 0.76, 0.92, 0.96, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.71, 0.87, 0.93, 0.96, 0.93, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.49, 0.80, 0.91, 0.89, 0.93, 0.93, 0.93, 0.98, 0.96, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
  ]
"7.19":
  seeds: 5
  conditions:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    subsets: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  values: [
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.99, 0.99, 0.96, 0.90,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.96,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.98, 0.98,
  ]
"7.22":
  seeds: 5
  conditions:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensor_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  values: [
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.99, 0.81, 0.61,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.92, 0.76,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.80, 0.60, 0.53,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.93, 0.58, 0.49,
  ]
"7.24":
  seeds: 5
  conditions:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    actuator_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  values: [
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.91, 0.59, 0.26, 0.13, 0.09,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.92, 0.40, 0.28, 0.16, 0.28,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.82, 0.36, 0.18, 0.13, 0.16,
    1.00, 1.00, 1.00, 1.00, 0.93, 0.91, 0.80, 0.58, 0.44, 0.24, 0.33,
  ]
"7.26":
  seeds: 5
  conditions:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  values: [
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.94, 0.64, 0.24, 0.14, 0.13,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.92, 0.52, 0.28, 0.08, 0.04,
    1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.91, 0.73, 0.47, 0.31, 0.31,
    1.00, 1.00, 1.00, 1.00, 0.93, 0.91, 0.84, 0.60, 0.22, 0.29, 0.29,
  ]
"7.28":
  seeds: 5
  conditions:
    steps: 500
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensors:
      [none, temperature, range, range+temperature, proximity, proximity+temperature,
       proximity+range, proximity+range+temperature, light, light+temperature, light+range,
       light+range+temperature, light+proximity, light+proximity+temperature,
       light+proximity+range, light+proximity+range+temperature]
  values: [
    0.91, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.92, 1.00, 1.00, 1.00, 0.96, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.80, 1.00, 0.93, 1.00, 0.96, 1.00, 0.98, 1.00, 1.00, 1.00, 0.98, 1.00, 1.00, 1.00, 1.00, 1.00,
    0.89, 0.98, 0.96, 1.00, 0.87, 0.98, 0.98, 1.00, 0.98, 0.98, 0.98, 1.00, 0.96, 0.98, 0.98, 1.00,
  ]
"7.30":
  seeds: 100
  conditions:
    steps: 50
    occupancy: false
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensors:
      [none, temperature, range, range+temperature, proximity, proximity+temperature,
       proximity+range, proximity+range+temperature, light, light+temperature, light+range,
       light+range+temperature, light+proximity, light+proximity+temperature,
       light+proximity+range, light+proximity+range+temperature]
  values: [
    0.07, 0.49, 0.27, 0.51, 0.14, 0.45, 0.27, 0.48, 0.32, 0.55, 0.34, 0.54, 0.30, 0.51, 0.33, 0.51,
    0.20, 0.60, 0.38, 0.61, 0.26, 0.56, 0.37, 0.57, 0.45, 0.63, 0.45, 0.61, 0.44, 0.61, 0.46, 0.60,
    0.33, 0.61, 0.44, 0.66, 0.30, 0.59, 0.42, 0.63, 0.52, 0.71, 0.52, 0.69, 0.51, 0.69, 0.51, 0.68,
    0.33, 0.53, 0.35, 0.54, 0.28, 0.51, 0.34, 0.53, 0.38, 0.52, 0.39, 0.53, 0.37, 0.52, 0.38, 0.52,
  ]
"7.34, 7.35":
  seeds: 5
  conditions:
    algebra: so
    set: [se2_holonomic_3, se2_nonholonomic_3]
    particles: [10, 20]
  values: [
    0.0088, 0.0015, 0.0238, 0.0321,
  ]
"7.37, 7.38":
  seeds: 5
  conditions:
    algebra: gl
    set: [se2_holonomic_3, se2_nonholonomic_3]
    particles: [10, 20]
  values: [
    0.2698, 0.2376, 1.7095, 0.5052,
  ]
"7.40, 7.41":
  seeds: 5
  conditions:
    algebra: so
    set: [se2_holonomic_3, se2_nonholonomic_3]
    noise: [0.05, 0.1, 0.25, 0.5]
    particles: [10, 20]
  values: [
    0.0108, 0.0137, 0.0364, 0.0292, 0.0972, 0.0539, 0.2077, 0.2365,
    0.0569, 0.0100, 0.0427, 0.0595, 0.1171, 0.0811, 0.2613, 0.3393,
  ]
