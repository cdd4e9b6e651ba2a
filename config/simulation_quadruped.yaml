# Changes to simulation.yaml for the quadruped, whose commands are the angles of its hips.
/**:
  ros__parameters:
    rate: 50.0
    sensors:
      - world/hips
      - world/knees
      - world/feet
      - world/accelerometer
      - world/gyro
      - world/speed
      - world/tumbled
    max_command: 1.5
    stall_is_obstacle: false
    data_timeout: 1.0
    source_timeout: 10.0
    pattern: markov
    step: 0.04
    steps: 6000
