"""The commands. They import torch only once they need it."""
