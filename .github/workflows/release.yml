# Tests and builds each package on its own system. A tag gets a draft release, which a maintainer publishes.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # The `rust-version` of Cargo.toml.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: macos-arm64, runner: macos-15 }
          - { platform: macos-x86_64, runner: macos-15-intel }
          - { platform: windows-x86_64, runner: windows-2025 }
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
          python -m pip install -r scripts/release.d/requirements.txt -r scripts/checks/install.d/requirements.txt
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - name: Lint
        run: cargo clippy --locked --all-targets --all-features -- --deny warnings
      - name: Test
        run: cargo test --locked --no-fail-fast
      - name: Build the archive and the wheel
        run: python scripts/release.d/release.py "$PLATFORM"
      - name: Install the wheel, and use it
        run: |
          python -m pip install --no-index target/dist/*.whl
          python scripts/checks/platforms.d/smoke.py tooljig
          uvx --from target/dist/*.whl tooljig --version
      - name: Build the container image, and use it
        if: runner.os == 'Linux'
        run: |
          docker compose --file deploy/compose.yaml config --quiet
          docker build --file deploy/Containerfile --tag tooljig target/dist
          python scripts/checks/platforms.d/smoke.py --wrapped docker run --rm --interactive --network host tooljig
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}
          path: target/dist/tooljig-*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum tooljig-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes tooljig-* SHA256SUMS
