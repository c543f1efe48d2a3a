"""Trains the network of model.c on random shapes, and writes shapes.onnx beside this file. Needs PyTorch."""

from pathlib import Path

import torch
from torch import nn

SIDE, STEPS = 32, 500


def batch(count):
    kinds = torch.randint(4, (count,))
    radius, left, top = (low + span * torch.rand(count, 1, 1) for low, span in [(6, 6), (12, 8), (12, 8)])
    x, y = ((torch.arange(SIDE) - left) / radius).abs(), (torch.arange(SIDE)[:, None] - top) / radius
    square = (x < 1) & (y.abs() < 1)
    shapes = [x * x + y * y < 1, square, square & (2 * x < y + 1), square & ((x < 0.3) | (y.abs() < 0.3))]
    pictures = torch.stack(shapes)[kinds, torch.arange(count), None].float()
    return pictures + 0.05 * torch.randn_like(pictures), kinds


def block(inputs, outputs, stride):
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.SiLU()]


torch.manual_seed(0)
layers = [*block(1, 16, 2), *block(16, 16, 2), *block(16, 32, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
network = nn.Sequential(*layers, nn.Linear(32, 4))
optimizer = torch.optim.Adam(network.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=STEPS)
for _ in range(STEPS):
    pictures, kinds = batch(32)
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(pictures), kinds).backward()
    optimizer.step()
    schedule.step()

network = nn.Sequential(*network, nn.Softmax(-1)).eval()
pictures, kinds = batch(1000)
print(f"{(network(pictures).argmax(1) == kinds).float().mean():.1%} right")
ports = {"input_names": ["pictures"], "output_names": ["odds"], "dynamic_axes": {"pictures": [0], "odds": [0]}}
torch.onnx.export(network, (pictures,), Path(__file__).with_name("shapes.onnx"), dynamo=False, **ports)
