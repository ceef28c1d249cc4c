name: prepare
description: Give the runner what the sandbox and the cell bundle need.
runs:
  using: composite
  steps:
  - uses: mamba-org/setup-micromamba@v2
  - shell: bash
    run: |
      sudo apt-get update
      sudo apt-get install --yes iptables busybox bind9-dnsutils netcat-openbsd curl iproute2 ipset uidmap libseccomp-dev
      sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
