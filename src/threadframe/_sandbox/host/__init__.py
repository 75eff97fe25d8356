"""The host's side of the sandbox, which starts workers and trusts nothing that a cell sends."""
