"""A class by its distinct answers: the groups, doubts about the checks, and the audit."""
