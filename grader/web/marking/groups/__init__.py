"""The pages that show a class by its distinct answers, and the audit."""
