name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", task: test }
          - { os: macos-latest, python: "3.11", task: test }
          - { os: windows-latest, python: "3.11", task: test }
          - { os: ubuntu-latest, python: "3.14", task: test }
          - { os: ubuntu-latest, python: "3.11", task: lowest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python tasks.py ${{ matrix.task }}
