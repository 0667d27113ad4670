name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # Debian, whose packages the browser tests need
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.14" }
          - { os: ubuntu-24.04-arm, python: "3.13" }
          - { os: windows-latest, python: "3.12" }
          - { os: macos-latest, python: "3.14" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest

  wheel:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip wheel --no-deps -w dist .
        env:
          ECS_PHYSICS_PRECOMPILE: all
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist

  hashes:
    needs: wheel
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, system: linux, tier: x86-64-v3, python: "3.11" }
          - { os: ubuntu-24.04-arm, system: linux, tier: arm64, python: "3.13" }
          - { os: windows-latest, system: windows, tier: x86-64-v3, python: "3.14" }
          - { os: macos-latest, system: macos, tier: arm64, python: "3.15" }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheel
      - run: python -m pip install ./*.whl
      - run: python .ci/hashes.py > "${{ matrix.system }}-${{ matrix.tier }}.txt"
        env:
          ECS_PHYSICS_TIER: ${{ matrix.tier }}
      - uses: actions/upload-artifact@v4
        with:
          name: hashes-${{ matrix.system }}-${{ matrix.tier }}
          path: ${{ matrix.system }}-${{ matrix.tier }}.txt

  same-bits:
    needs: hashes
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: hashes-*
          merge-multiple: true
          path: hashes
      - run: python3 .ci/hashes.py --compare hashes
