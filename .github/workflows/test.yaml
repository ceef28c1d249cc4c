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
    - uses: mamba-org/setup-micromamba@v2
    - uses: actions/cache@v4
      with:
        path: ~/.cache/nested
        key: parts-${{ hashFiles('hack/parts/**', 'sandbox/parts/**') }}
    - name: Prepare for the sandbox
      run: |
        sudo apt-get update
        sudo apt-get install --yes iptables busybox bind9-dnsutils netcat-openbsd curl iproute2 ipset uidmap
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - run: .ci/run
