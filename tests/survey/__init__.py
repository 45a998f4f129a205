"""PyTorch's own OpInfo and ModuleInfo samples, run through the compiler. `scripts/survey` runs them all."""
