"""Group the answers to a question by what they produced, whatever their code looks like."""
