"""Times whole processes against the sandbox. `python -m bench [NAME...]` runs some or all."""
