"""Everything that leaves the enclave, and the one disclosure step that it passes through."""
