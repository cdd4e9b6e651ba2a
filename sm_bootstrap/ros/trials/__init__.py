"""Benchmarks that need ROS. ``evaluate`` runs each as a process, which prints its figures."""
