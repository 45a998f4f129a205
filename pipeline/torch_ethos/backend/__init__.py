"""From TOSA functions to a `.pte`: serialization, Vela, the delegate blob and ExecuTorch's file."""
