"""Checks what sg-unblocker assumes of AWS, in scratch VPCs. docs/conformance.md is the guide."""
