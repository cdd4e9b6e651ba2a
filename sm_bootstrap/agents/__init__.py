"""Strategies that decide what to send to the motors next."""
