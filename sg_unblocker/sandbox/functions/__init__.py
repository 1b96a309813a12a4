"""Lambda, answered wholly by the sandbox. Importing `api` registers its handlers."""
