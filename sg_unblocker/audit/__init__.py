"""The dry run for whole accounts: every group, put to the planner that deletes."""
