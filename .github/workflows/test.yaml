name: test
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
        cache-dependency-path: "**/go.sum"
    - uses: actions/cache@v4
      with:
        path: ~/.cache/nested
        key: parts-${{ hashFiles('hack/parts/**', 'sandbox/parts/**') }}
    - uses: ./.github/actions/prepare
    - run: .ci/run
