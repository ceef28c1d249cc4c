name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
        cache: false
    - uses: ./.github/actions/prepare
    - run: make test-install && rm -rf dist
    - name: Build and push
      run: |
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        make release push VERSION="$GITHUB_REF_NAME" REGISTRY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" \
          URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
    - name: Draft the release
      # A release's files have no folders, which is how clusterctl wants them there.
      run: |
        mkdir assets
        cp dist/*.{tgz,tar.gz,json} dist/{images.txt,krew-nested.yaml} assets
        cp dist/control-plane-nested/*/*-components.yaml dist/infrastructure-nested/*/* assets
        (cd assets && sha256sum -- * > ../checksums.txt)
        gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes assets/* checksums.txt
