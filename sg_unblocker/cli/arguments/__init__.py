"""Each command's arguments and help. It imports its work when it runs, so `--help` is quick."""
