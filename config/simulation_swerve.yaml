# What differs for the robot swerve.
/**:
  ros__parameters:
    motors: [front_left_wheel, front_right_wheel, rear_left_wheel, rear_right_wheel]
    steering: [front_left_steering, front_right_steering, rear_left_steering, rear_right_steering]
    max_steering: 2.0
    pattern: S
