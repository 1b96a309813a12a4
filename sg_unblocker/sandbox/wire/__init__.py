"""AWS's wire protocols from the server's side, driven by botocore's service models."""
