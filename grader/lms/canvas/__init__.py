"""Canvas through its API: pulling submissions, and pushing marks and feedback."""
