"""Names what holds an AWS security group, frees it safely, and deletes it."""
