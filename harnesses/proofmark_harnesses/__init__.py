"""Runs Proofmark in Harbor and EvalScope. This package only installs the binary and calls `proofmark bench guest`."""
