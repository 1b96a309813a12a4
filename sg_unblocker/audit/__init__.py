"""The dry run for a whole estate: every group, put to the planner that deletes."""
