"""A PyTorch assignment, in which every student trains a net, and a synthetic class for it."""

import random
from pathlib import Path

from benchmarks.courses import notebook_of, write_assignment
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook
from grader.notebook.regions import fill

REFERENCE = notebook_of(
    "## Ten kinds of noisy pattern\n\nThe given code trains a convolutional baseline.",
    """\
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
data = np.load("patterns.npz")
images, labels = torch.from_numpy(data["images"]), torch.from_numpy(data["labels"])
train_x, train_y, test_x, test_y = images[:5000], labels[:5000], images[5000:], labels[5000:]
loader = DataLoader(TensorDataset(train_x, train_y), batch_size=64, shuffle=True)

fig, axes = plt.subplots(1, 6, figsize=(9, 2))
for ax, image, label in zip(axes, images, labels):
    ax.imshow(image[0], cmap="gray")
    ax.set_title(int(label))""",
    """\
baseline = nn.Sequential(
    nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
    nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(256, 10),
)
adam = torch.optim.Adam(baseline.parameters(), lr=3e-3)
for _ in range(5):
    for batch, targets in loader:
        adam.zero_grad()
        nn.functional.cross_entropy(baseline(batch), targets).backward()
        adam.step()
print("Baseline:", (baseline(test_x).argmax(1) == test_y).float().mean().item())""",
    "## Question 1\n\nTrain `net`, with one hidden layer, for 30 epochs. Keep each epoch's mean "
    "loss in `losses`.",
    """\
# TODO (Question 1)
net = nn.Sequential(nn.Flatten(), nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 10))
optimizer, losses = torch.optim.Adam(net.parameters()), []
for epoch in range(30):
    total = 0.0
    for batch, targets in loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(batch), targets)
        loss.backward()
        optimizer.step()
        total += loss.item()
    losses.append(total / len(loader))
# /TODO (Question 1)""",
    "## Question 2\n\nPlot the losses against the epochs, counted from 1.",
    """\
# TODO (Question 2)
plt.plot(range(1, 31), losses)
# /TODO (Question 2)""",
)
DONE = "losses[-1] < losses[0]"

_CHECKS = """\
from grader import check, expect


@check("q1", points=4)
def test_net(student, solution):
    predicted = student["net"](solution["test_x"]).argmax(1)
    accuracy = (predicted == solution["test_y"]).float().mean().item()
    expect(accuracy, "the accuracy").reaches({0.5: 0.5, 0.7: 1})


@check("q2", points=2)
def test_plot(student, own):
    expect(student.plots).shows_values(range(1, 31), own["losses"], "the losses")
"""
_DRAW = """\
import numpy as np


def draw(rng, released, out):
    patterns = rng.normal(size=(10, 1, 4, 4)).repeat(4, axis=2).repeat(4, axis=3)
    labels = rng.integers(10, size=6000)
    images = 0.25 * patterns[labels] + rng.normal(size=(6000, 1, 16, 16))
    np.savez(out / "patterns.npz", images=images.astype("float32"), labels=labels)
"""
_NETS = (
    "net = nn.Sequential(nn.Flatten(), nn.Linear(256, {width}), nn.ReLU(), nn.Linear({width}, 10))",
    """\
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = nn.Linear(16 * 16, {width}), nn.Linear({width}, 10)

    def forward(self, x):
        return self.out(torch.relu(self.hidden(x.flatten(1))))

net = Net()""",
)
_TRAINING = """
{optimizer} = torch.optim.{method}
criterion, losses = nn.CrossEntropyLoss(), []
for epoch in range(30):
    seen = []
    for {x}, {y} in loader:
        loss = criterion(net({x}), {y})
        {optimizer}.zero_grad()
        loss.backward()
        {optimizer}.step()
        seen.append(loss.item())
    losses.append(np.mean(seen))
    print(f"epoch {{epoch + 1}}: {{losses[-1]:.3f}}")"""
_CHOICES = {
    "width": ("32", "64", "100", "128"),
    "method": (
        "Adam(net.parameters(), lr=1e-3)",
        "AdamW(net.parameters(), lr=2e-3)",
        "SGD(net.parameters(), lr=0.02, momentum=0.9)",
    ),
    "x": ("xb", "inputs", "x"),
    "y": ("yb", "targets", "y"),
}
_PLOTS = (
    'plt.plot(range(1, 31), losses, "o-")\nplt.xlabel("Epoch")\nplt.show()',
    "fig, ax = plt.subplots()\nax.plot(np.arange(len(losses)) + 1, losses)",
)
_SLIPS = ((1, 'plt.titel("Loss")'), (0, "print(loses)"))


def write(course: Path) -> Assignment:
    return write_assignment(course, "pytorch", REFERENCE, _CHECKS, _DRAW)


def students(numbers: range) -> list[Notebook]:
    return [_student(number) for number in numbers]


def _student(number: int) -> Notebook:
    """One in four makes a slip."""
    choose = random.Random(number).choice
    names = {key: choose(usual) for key, usual in _CHOICES.items()}
    training = (choose(_NETS) + _TRAINING).format(**names, optimizer=f"optimizer{number}")
    regions = [training, choose(_PLOTS)]
    if number % 4 == 3:
        region, slip = _SLIPS[number // 4 % len(_SLIPS)]
        regions[region] += f"\n{slip}"
    return fill(REFERENCE, dict(enumerate(regions)))
