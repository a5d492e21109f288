check:
  image: python:3.11
  timeout: 30 minutes
  interruptible: true
  script:
    - python checks/install.py
    - if [ -n "$GRADER_LINK" ] && [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then grader submit --no-wait; fi
    - grader check --junit check-results/junit.xml --html check-results/feedback.html
  artifacts:
    when: always
    expire_in: 14 days
    paths:
      - check-results/
    reports:
      junit: check-results/junit.xml
