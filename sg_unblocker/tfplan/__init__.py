"""Reads a Terraform or OpenTofu plan, and says what in it will hang or fail."""
