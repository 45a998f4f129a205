"""Trains a small CNN on scikit-learn's handwritten digits, and compiles it for an Ethos-U NPU."""

import argparse

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

import torch_ethos
from torch_ethos.target import ACCELERATORS, DEFAULT_ACCELERATOR


def digits():
    """Training images, test images, training labels and test labels."""
    data = load_digits()
    images = data.images[:, None].astype("float32") / 16
    return map(torch.from_numpy, train_test_split(images, data.target, test_size=0.2, random_state=0))


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


def train(images, labels):
    model = nn.Sequential(block(1, 16), block(16, 32), nn.Flatten(), nn.Linear(32 * 2 * 2, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(10):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model.eval()


def accuracy(classify, images, labels):
    guesses = torch.cat([classify(image) for image in images.split(1)]).argmax(1)
    return (guesses == labels).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=ACCELERATORS, default=DEFAULT_ACCELERATOR, metavar="NAME")
    parser.add_argument("-o", "--output", default="out/digits", metavar="FOLDER")
    options = parser.parse_args()

    torch.manual_seed(0)
    train_images, test_images, train_labels, test_labels = digits()
    print(f"Training on {len(train_images)} images")
    model = train(train_images, train_labels)

    program = torch_ethos.compile(model, train_images[:64].split(1), target=options.target)
    program.save(options.output)
    print(f"\n{program.report}\n")

    print(f"Accuracy on {len(test_images)} test images")
    print(f"  float     {accuracy(model, test_images, test_labels):.1%}")
    print(f"  compiled  {accuracy(program, test_images, test_labels):.1%}")
    print(f"Wrote {options.output}/model.pte")


if __name__ == "__main__":
    main()
