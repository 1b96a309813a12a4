"""Jobs, their journals and leases, in SQLite or DynamoDB."""
