# Tests and packs turnback on each system, and publishes nothing. This has been linted, and never run.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - run: rustup default 1.95.0
      - run: cargo test --locked
      - run: .ci/packages dist
      - run: tests/clients/run dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist

  # One folder with every wheel, and with a main npm tarball that serves all the systems.
  all-systems:
    needs: packages
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          path: parts
      - run: mkdir dist && cp parts/*/*.whl parts/*/program-*.tgz dist
      - run: .ci/npm-packages dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
