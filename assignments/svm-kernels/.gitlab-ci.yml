check:
  image: python:3.11
  timeout: 30 minutes
  interruptible: true
  script:
    - python checks/install.py
    - grader check --junit check-results/junit.xml --html check-results/feedback.html
  artifacts:
    when: always
    expire_in: 14 days
    paths:
      - check-results/
    reports:
      junit: check-results/junit.xml
