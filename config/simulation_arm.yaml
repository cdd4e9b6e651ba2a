# Changes to simulation.yaml for the arm under a camera.
/**:
  ros__parameters:
    rate: 1.0
    sensors: [world/joints, world/hand, world/target]
    max_command: 1.0
    stall_is_obstacle: false
    data_timeout: 50.0
    source_timeout: 500.0
    pattern: reach
    step: 0.4
    steps: 650
