"""The long-running process: its schedule, health, metrics, notifications and permissions."""
