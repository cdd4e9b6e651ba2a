# Any number of wheels behind ros2_control's velocity controller.
/**:
  ros__parameters:
    command_topic: /velocity_controller/commands
    command_type: array
    feedback: [/joint_states]
    sensors: [/scan]
    # These two have no default. Give them in your own file.
    # motors: [left_wheel_joint, right_wheel_joint]  # as in the controller's `joints`
    # max_command: 3.0                               # a slow speed, in the controller's units
