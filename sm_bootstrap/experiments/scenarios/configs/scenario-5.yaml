# Chain length, subsets, noise and sensors.
version: 1
seeds: 5
experiments:
  length:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    steps: [50, 100, 150, 200, 250, 300, 350, 400, 450, 500, 550, 600, 650, 700, 750, 800, 850,
            900, 950, 1000]
  subsets:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    subsets: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  sensor-noise:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensor_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  actuator-noise:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    actuator_noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  noise:
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    noise: [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0]
  sensors:
    steps: 500
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensors:
      [none, temperature, range, range+temperature, proximity, proximity+temperature,
       proximity+range, proximity+range+temperature, light, light+temperature, light+range,
       light+range+temperature, light+proximity, light+proximity+temperature,
       light+proximity+range, light+proximity+range+temperature]
  sensors-alone:
    seeds: 100
    steps: 50
    occupancy: false
    set: [se2_holonomic_1, se2_holonomic_2, se2_nonholonomic_1, se2_nonholonomic_2]
    sensors:
      [none, temperature, range, range+temperature, proximity, proximity+temperature,
       proximity+range, proximity+range+temperature, light, light+temperature, light+range,
       light+range+temperature, light+proximity, light+proximity+temperature,
       light+proximity+range, light+proximity+range+temperature]
quick:
  seeds: 2
  experiments:
    length:
      set: [se2_holonomic_2, se2_nonholonomic_1]
      steps: [50, 100, 500]
    subsets:
      set: [se2_holonomic_2, se2_nonholonomic_1]
      subsets: 5
    noise:
      set: [se2_holonomic_2, se2_nonholonomic_1]
      noise: [0.1, 0.5]
    sensors:
      set: [se2_holonomic_2, se2_nonholonomic_1]
      steps: 500
      sensors: [none, temperature]
