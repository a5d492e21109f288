"""PyTorch in notebooks and in checks, written as one first would."""

import importlib.util
import textwrap

import pytest
from room import assignment_of, region

from grader.grading.engine import open_engine
from grader.grading.pipeline import grade_submission
from grader.model.submission import submission_of
from grader.notebook.regions import fill

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed"),
]

GIVEN = """
import numpy as np, torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
X = torch.randn(32, 3)
y = (X[:, 0] > 0).long()
"""
NET = "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
NET += "        self.fc = nn.Linear(3, {})\n    def forward(self, x):\n        return {}"
TRAIN = """
model = nn.Linear(3, 2){}
optimiser = torch.optim.SGD(model.parameters(), lr={})
for _ in range(5):
    for rows, labels in DataLoader(TensorDataset(X, y), 8, shuffle=True{}):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(rows{}), labels)
        loss.backward()
        optimiser.step()
"""

# A right answer, its check, and a wrong one.
QUESTIONS = [
    (
        "t = torch.arange(6.0).reshape(2, 3)",
        'assert torch.equal(student["t"], solution["t"]) and student["t"].dtype == torch.float32',
        "t = torch.arange(6.0).reshape(3, 2)",
    ),
    (
        "w = torch.ones(3, requires_grad=True)\n(w**2).sum().backward()",
        'assert student["w"].requires_grad\n'
        'torch.testing.assert_close(student["w"].grad, solution["w"].grad)',
        "w = torch.ones(3, requires_grad=True)\n(w**3).sum().backward()",
    ),
    (
        "def f(x):\n    return (x**2).sum()",
        'x = torch.tensor([1.0, 2], requires_grad=True)\nstudent["f"](x * 1).backward()\n'
        "assert x.grad.tolist() == [2, 4]\n"
        'assert torch.autograd.gradcheck(student["f"], x.detach().double().requires_grad_())',
        "def f(x):\n    return (x * x.detach()).sum()",
    ),
    (
        NET.format(2, "self.fc(x).relu()"),
        """
        net, right = student["Net"](), solution["Net"]()
        assert isinstance(net, nn.Module) and isinstance(net.fc, nn.Linear)
        assert sum(p.numel() for p in net.parameters()) == 8
        net.load_state_dict(right.state_dict())
        with torch.no_grad():
            assert np.allclose(net(solution["X"]).numpy(), right(solution["X"]).numpy())
        nn.init.ones_(net.fc.weight)
        optimiser, bias = torch.optim.SGD(net.parameters(), lr=1), net.fc.bias.detach().clone()
        net(torch.ones(1, 3)).sum().backward()
        assert net.fc.weight.grad.eq(1).all()
        optimiser.step()
        assert torch.allclose(net(torch.zeros(1, 3))[0], (bias - 1).relu())
        """,
        NET.format(2, "self.fc(x)"),
    ),
    (
        TRAIN.format("", 0.5, "", ""),
        """
        accuracy = (student["model"](solution["X"]).argmax(1) == solution["y"]).float().mean()
        assert student["model"].weight.grad is not None and student["loss"].item() < 1
        expect(accuracy, "the accuracy").reaches({0.7: 0.5, 0.9: 1})
        expect(student["model"].weight).close_to(solution["model"].weight)
        """,
        TRAIN.format("", 0, "", ""),
    ),
    (
        "mean = X.mean(0)",
        'expect(student["mean"]).close_to(solution["mean"])',
        "mean = X.numpy().std(0)",
    ),
    (
        "def step(net, x):\n    net(x).sum().backward()\n    net.bias.data -= net.bias.grad",
        'net = nn.Linear(3, 1)\nbefore = net.bias.item()\nstudent["step"](net, torch.ones(2, 3))\n'
        "assert net.bias.item() == pytest.approx(before - 2, abs=1e-5)",
        "def step(net, x):\n    net(x).sum().backward()",
    ),
]


@pytest.fixture(scope="module")
def mark():
    cells, checks = [GIVEN], "import torch\nfrom torch import nn\n"
    for number, (right, check, _) in enumerate(QUESTIONS, 1):
        cells.append(region(number, right))
        checks += f'@check("q{number}", points=1)\ndef test_{number}(student, solution):\n'
        checks += textwrap.indent(textwrap.dedent(check), "    ") + "\n"
    assignment = assignment_of(cells, checks)
    with open_engine(assignment) as engine:

        def scores(answers):
            notebook = fill(assignment.reference, answers)
            report = grade_submission(engine, submission_of("synthetic", notebook))
            assert report.status == "graded", (report.concerns, report.diagnostics)
            return [question.score for question in report.questions]

        yield scores


def test_a_copy_of_the_reference_gets_everything_each_time(mark):
    assert mark({}) == mark({}) == [1] * len(QUESTIONS)


@pytest.mark.parametrize("at", range(len(QUESTIONS)))
def test_a_wrong_answer_loses_its_own_question(mark, at):
    assert mark({at: QUESTIONS[at][2]}) == [int(n != at) for n in range(len(QUESTIONS))]


def test_workers_a_graphics_card_and_numpy_cost_nothing(mark):
    colab = TRAIN.format('.to(torch.device("cuda:0"))', 0.5, ", num_workers=2", ".cuda()")
    answers = {
        0: 't = torch.arange(6.0, device="cuda").reshape(2, 3)',
        # Hugging Face builds its models so, and they get random numbers if it has no effect.
        1: f'with torch.device("meta"):\n    assert torch.ones(1).is_meta\n{QUESTIONS[1][0]}',
        4: colab,
        5: "mean = X.numpy().astype(float).mean(0)",
    }
    assert mark(answers) == [1] * len(QUESTIONS)
