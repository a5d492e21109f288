from grader import check, expect


@check("q2", points=2)
def test_support_vectors(student, own):
    """The support vectors"""
    expect(student.plots).shows_points(own["svm"].support_vectors_, "the support vectors")
