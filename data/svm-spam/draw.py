"""The hidden corpus. Run this file to write the released, synthetic one again."""

from pathlib import Path

import numpy as np
import snowballstemmer
from scipy.io import loadmat, savemat

SAMPLES = ["emailSample1.txt", "emailSample2.txt", "spamSample1.txt", "spamSample2.txt"]
EVERYDAY = """the to and you of for is in this it on your we with be are have that at from or not
will can our if all now get new by as more one out just time about here please today week day make
see need want know good only send email list people back next over find take help number httpaddr
emailaddr work look first last use call home month year also very any some what when how no so up"""
TOPICS = {
    "meetings": """meeting agenda minutes room thursday tuesday monday afternoon schedule slides
        draft report review comments notes team project deadline attached thanks discuss budget""",
    "software": """code patch error install version server file test bug build script library log
        problem fix update python data wrote question tried branch crash thanks""",
    "friends": """dinner weekend train photos birthday garden walk coffee lunch family book film
        rain sunday evening kids trip station cheers sorry maybe tomorrow""",
    "newsletters": """newsletter unsubscribe offer price order shop delivery account article event
        ticket member subscribe click online free issue read dollarnumber""",
    "prizes": """winner prize claim congratulations lottery selected cash reward urgent million
        free click dollarnumber confirm bank transfer lucky exclusive act""",
    "bargains": """cheap discount pills watches offer guaranteed buy order save limited price
        shipping best deal click free dollarnumber unsubscribe quality""",
    "schemes": """earn income money investment profit risk opportunity rich credit loan approved
        debt guaranteed dollarnumber fast secret boss click act""",
}
SPAM_TOPICS = 3


def draw(rng, released, out):
    """Any corpus will do: split it anew, spoil a few labels, and deal the samples out again."""
    train, test = loadmat(released / "spamTrain.mat"), loadmat(released / "spamTest.mat")
    X, y = np.vstack([train["X"], test["Xtest"]]), np.vstack([train["y"], test["ytest"]])
    stems = (released / "vocab.txt").read_text(encoding="utf-8").split()[1::2]
    if len(stems) != X.shape[1] or not all(stem.isalpha() and stem.islower() for stem in stems):
        raise ValueError(f"vocab.txt needs {X.shape[1]} lines, each a number, a space and a stem.")
    order, size = rng.permutation(len(y)), len(train["y"])
    X, y = X[order], y[order]
    # Only test labels, so that the accuracy is surely another and the fit takes no longer.
    spoilt = size + np.arange((len(y) - size) // 12)
    y[spoilt] = 1 - y[spoilt]
    save(out, X, y, size)
    for name, source in zip(SAMPLES, np.roll(SAMPLES, rng.integers(1, 4)), strict=True):
        (out / name).write_bytes((released / source).read_bytes())


def save(folder, X, y, size):
    savemat(folder / "spamTrain.mat", {"X": X[:size], "y": y[:size]}, do_compression=True)
    savemat(folder / "spamTest.mat", {"Xtest": X[size:], "ytest": y[size:]}, do_compression=True)


def write_corpus(rng, folder, train=800, test=400):
    """Each email is a bag of everyday words, words of its topic, and a few of any topic."""
    stem = snowballstemmer.stemmer("porter").stemWords
    everyday, *topics = (stem(words.split()) for words in (EVERYDAY, *TOPICS.values()))
    vocabulary = sorted(set(everyday).union(*topics))
    spam = rng.random(train + test) < 0.32
    X = np.zeros((len(spam), len(vocabulary)), np.uint8)
    for row, is_spam in enumerate(spam):
        own = topics[-SPAM_TOPICS:] if is_spam else topics[:-SPAM_TOPICS]
        bags = [(everyday, 25), (own[rng.integers(len(own))], 7), (vocabulary, 6)]
        words = [word for bag, mean in bags for word in rng.choice(bag, rng.poisson(mean))]
        X[row] = np.isin(vocabulary, words)
    save(folder, X, spam[:, None].astype(np.uint8), train)
    lines = (f"{number}\t{word}\n" for number, word in enumerate(vocabulary, 1))
    (folder / "vocab.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    write_corpus(np.random.default_rng(1), Path(__file__).parent)
