"""Plans, jobs and audits as text, JSON, CSV and HTML."""
