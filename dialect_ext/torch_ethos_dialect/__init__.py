"""The `npu` dialect, and the plumbing for patterns and passes written in Python.

Only `aten`, `meaning` and `interpreter` import torch, so that tools which just rewrite IR start quickly.
"""
