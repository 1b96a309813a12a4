"""The edge to AWS: credentials, clients, rate limits, and its errors turned into ours."""
