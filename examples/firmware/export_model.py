"""Writes a small image classifier and its calibration data into a folder. Put your own trained model here."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU())
        self.head = nn.Linear(16, 10)

    def forward(self, image):
        return self.head(self.features(image).mean((2, 3)))


folder = Path(sys.argv[1])
torch.manual_seed(0)
images = (torch.rand(8, 3, 32, 32) - 0.5) / 0.25
torch.export.save(torch.export.export(Classifier().eval(), (images[:1].clone(),)), folder / "classifier.pt2")
np.savez(folder / "calibration.npz", image=images.numpy())
