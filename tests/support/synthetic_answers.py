"""Synthetic right answers to svm-kfold, as varied as a class's, and disguised copies of them."""

import re

NAMES = {
    "I": ["i", "gi", "row", "g_idx", "a"],
    "J": ["j", "ci", "col", "c_idx", "b"],
    "G": ["g", "gam", "this_gamma"],
    "C": ["c", "cst", "this_cost"],
    "TR": ["train", "train_index", "tr", "train_idx"],
    "TE": ["test", "test_index", "val", "held_out"],
    "M": ["clf", "model", "machine", "svc"],
    "E": ["errors", "errs", "total", "mistakes"],
    "P": ["pred", "predictions", "y_hat"],
}


def right_answer(random):
    """The five regions. The first choice in each list is the most popular."""

    def pick(*options):
        return random.choices(options, [1 / rank for rank in range(1, len(options) + 1)])[0]

    def wrong(found, truth):
        a, b = pick((found, truth), (truth, found))
        return pick(
            f"np.sum({a} != {b})",
            f"({a} != {b}).sum()",
            f"np.count_nonzero({a} != {b})",
            f"sum({a} != {b})",
            f"len({truth}) - np.sum({a} == {b})",
        )

    def indented(lines):
        return ["    " + line for line in lines]

    by_index = pick(False, True)
    g, c = ("gamma_range[$I]", "cost_range[$J]") if by_index else ("$G", "$C")
    loops = (
        ["for $I in range(num_gammas):", "for $J in range(num_costs):"]
        if by_index
        else ["for $I, $G in enumerate(gamma_range):", "for $J, $C in enumerate(cost_range):"]
    )
    outer, inner = pick(loops, loops[::-1])
    model = pick(
        f"SVC(kernel='rbf', C={c}, gamma={g})",
        f"SVC(C={c}, gamma={g})",
        f"SVC(gamma={g}, C={c}, kernel='rbf')",
    )
    split, (x, y, tx, ty) = pick(
        ([], ("features[$TR]", "labels[$TR]", "features[$TE]", "labels[$TE]")),
        (
            ["xa, xb = features[$TR], features[$TE]", "ya, yb = labels[$TR], labels[$TE]"],
            ("xa", "ya", "xb", "yb"),
        ),
        ([], ("features[$TR, :]", "labels[$TR]", "features[$TE, :]", "labels[$TE]")),
    )
    fit = pick([f"$M = {model}", f"$M.fit({x}, {y})"], [f"$M = {model}.fit({x}, {y})"])
    predict, count = pick(
        ([f"$P = $M.predict({tx})"], wrong("$P", ty)), ([], wrong(f"$M.predict({tx})", ty))
    )
    cell = pick("cv_error[$I, $J]", "cv_error[$I][$J]")
    start, add, end = pick(
        (["$E = []"], f"$E.append({count})", [f"{cell} = np.mean($E)"]),
        (["$E = 0"], f"$E += {count}", [f"{cell} = $E / K"]),
        ([], f"{cell} += {count} / K", []),
    )
    folds = f"for $TR, $TE in kf.split({pick('features', 'features, labels')}):"
    body = pick(
        [*start, folds, *indented([*split, *fit, *predict, add]), *end],
        [
            f"$E = cross_val_score({model}, features, labels, cv=kf)",
            f"{cell} = (1 - $E.mean()) * len(labels) / K",
        ],
    )
    matrix = [outer, *indented([inner, *indented(body)])]
    best = pick(
        "$I, $J = np.unravel_index(np.argmin(cv_error), cv_error.shape)",
        "$I, $J = np.unravel_index(cv_error.argmin(), cv_error.shape)",
        "$I, $J = np.argwhere(cv_error == cv_error.min())[0]",
        "$I, $J = divmod(int(np.argmin(cv_error)), num_costs)",
    ) + pick(
        "\ngamma = gamma_range[$I]\ncost = cost_range[$J]",
        "\ngamma, cost = gamma_range[$I], cost_range[$J]",
        "\ncost = cost_range[$J]\ngamma = gamma_range[$I]\nprint(gamma, cost)",
    )
    extent = pick("", ", origin='lower'", ", extent=[-1, 3, -1, 3], origin='lower'")
    hot = pick("'hot'", "plt.cm.hot")
    heat = pick("ax.imshow", "ax.matshow") + f"(cv_error, cmap={hot}{extent})"
    levels = pick("", ", levels=[-1, 0, 1]", ", 20", ", [-1, 0, 1], colors='k'")
    lines = f"ax.{pick('contour', 'contourf')}(grid_x, grid_y, values{levels})\n" + pick(
        f"ax.scatter(support_vectors[:, 0], support_vectors[:, 1], s={random.randrange(5, 40, 5)})",
        "ax.plot(support_vectors[:, 0], support_vectors[:, 1], 'k.')",
        "ax.scatter(*support_vectors.T, marker='x')",
    )
    test = pick(
        f"$P = svm.predict(test_features)\ntest_error = {wrong('$P', 'test_labels')}",
        f"test_error = {wrong('svm.predict(test_features)', 'test_labels')}",
    ) + pick(
        "\nprint(test_error)", "\nprint('Errors:', test_error)", "\nprint(f'{test_error} wrong')"
    )
    names = {key: random.choice(options) for key, options in NAMES.items()}
    regions = ("\n".join(matrix), best, heat, lines, test)
    return tuple(re.sub(r"\$([A-Z]+)", lambda found: names[found[1]], each) for each in regions)


def search(random):
    """A search for the best C and gamma. Some leave a variable unused, as people do."""

    def pick(*options):
        return random.choices(options, [1 / rank for rank in range(1, len(options) + 1)])[0]

    best = pick("best_score", "best_acc", "best", "max_score", "top", "highest")
    model, score = pick("clf", "model", "svc", "m"), pick("score", "acc", "accuracy", "s")
    c, g = pick(("C", "gamma"), ("c", "g"), ("C_val", "gamma_val"), ("c_try", "g_try"))
    made = pick(f"SVC(C={c}, gamma={g})", f"SVC(kernel='rbf', C={c}, gamma={g})")
    scored = pick(
        f"{model}.score(Xval, yval)",
        f"np.mean({model}.predict(Xval) == yval)",
        f"accuracy_score(yval, {model}.predict(Xval))",
    )
    kept = pick([], [], [], [f"{pick('best_model', 'best_clf', 'winner')} = {model}"])
    chosen = pick([f"best_C = {c}", f"best_gamma = {g}"], [f"best_C, best_gamma = {c}, {g}"])
    body = [
        *pick([f"{model} = {made}", f"{model}.fit(X, y)"], [f"{model} = {made}.fit(X, y)"]),
        f"{score} = {scored}",
        f"if {score} {pick('>', '>=')} {best}:",
        *(f"    {line}" for line in (f"{best} = {score}", *chosen, *kept)),
    ]
    start = [f"{best} = {pick('0', '-1', '0.0')}", *pick([], ["best_C = best_gamma = None"])]
    loops = [f"for {c} in C_values:", f"    for {g} in gamma_values:"]
    return "\n".join([*start, *loops, *(" " * 8 + line for line in body)])


SHARED_SEARCH = """\
best_score = 0
tried = []
for C in C_values:
    for gamma in gamma_values:
        clf = SVC(C=C, gamma=gamma)
        clf.fit(X, y)
        score = clf.score(Xval, yval)
        if score > best_score:
            best_score = score
            best_C = C
            best_gamma = gamma"""
"""The most usual search of all, but for `tried`, which nothing reads."""


ORIGINAL = (
    """\
def fold_errors(width, penalty):
    counts = np.empty(K)
    for place, (inside, outside) in enumerate(kf.split(features)):
        learner = SVC(gamma=width, C=penalty).fit(features[inside], labels[inside])
        counts[place] = (learner.predict(features[outside]) * labels[outside] < 0).sum()
    return counts

for flat in range(num_gammas * num_costs):
    down, across = flat // num_costs, flat % num_costs
    cv_error[down, across] = fold_errors(gamma_range[down], cost_range[across]).mean()""",
    "lowest = np.nonzero(cv_error <= cv_error.min())\n"
    "gamma = gamma_range[lowest[0][0]]\ncost = cost_range[lowest[1][0]]",
    "ax.imshow(cv_error, cmap='hot')",
    "ax.contour(grid_x, grid_y, values)\nax.scatter(*support_vectors.T, marker='x')",
    "print(len([1 for got, want in zip(svm.predict(test_features), test_labels) if got != want]))",
)


def disguised(pieces, suffix="_2"):
    """A copy with its variables renamed, and its comments, quotes and spacing changed."""
    own = re.findall(r"\w+", "fold_errors width penalty counts place inside outside learner flat")
    own += ["down", "across", "lowest", "got", "want", *(n for ns in NAMES.values() for n in ns)]
    rename = re.compile(rf"(?<![.\w'])({'|'.join(own)})\b(?!')")
    return tuple(
        "# my own work\n"
        + rename.sub(lambda found: found[1][::-1] + suffix, piece)
        .replace("'", '"')
        .replace(", ", ",")
        .replace("\n", "  # next\n\n")
        for piece in pieces
    )
