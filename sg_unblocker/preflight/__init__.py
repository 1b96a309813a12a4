"""What the daemon needs before it runs: its IAM policy, and the checks of `doctor`."""
