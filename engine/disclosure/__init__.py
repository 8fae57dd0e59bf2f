"""Disclosure control: the one step between a result and anything that leaves the enclave."""
