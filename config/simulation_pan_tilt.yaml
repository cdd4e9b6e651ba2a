# Changes to simulation.yaml for the camera that pans and tilts.
/**:
  ros__parameters:
    rate: 50.0
    sensors: [world/pixels]
    max_command: 1000.0
    stall_is_obstacle: false
    data_timeout: 1.0
    source_timeout: 10.0
    pattern: gaze
    step: 10.0
    steps: 3000
