"""One module for each service whose resources can hold a group."""
