"""From a PyTorch model to MLIR's torch dialect."""
