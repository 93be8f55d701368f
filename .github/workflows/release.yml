name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          args: --out dist
          manylinux: "2014"
          rust-toolchain: stable
      - name: Try the wheel, and make an archive of its binary
        run: scripts/archive-wheel dist "foxaudit-$RUNNER_OS-$RUNNER_ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  extension:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: editors/vscode
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - run: npm ci && npm run package
      - uses: actions/upload-artifact@v4
        with:
          name: extension
          path: editors/vscode/foxaudit.vsix

  draft:
    if: github.ref_type == 'tag'
    needs: [build, extension]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: dist
      - name: Attach everything to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd dist
          for file in *.whl *.vsix; do sha256sum "$file" >"$file.sha256"; done
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes ./*
