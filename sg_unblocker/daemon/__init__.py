"""The long-running process: its schedule, health, metrics and notifications."""
