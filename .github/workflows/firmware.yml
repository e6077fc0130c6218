# Builds as the README says, with the Zephyr release that west.yml pins.
name: Firmware

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  firmware:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    defaults:
      run:
        working-directory: pqmqtt
    env:
      ZEPHYR_TOOLCHAIN_VARIANT: gnuarmemb
      GNUARMEMB_TOOLCHAIN_PATH: /usr
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          path: pqmqtt
          persist-credentials: false

      - name: Install the tools
        run: |
          tools/install-packages host arm zephyr
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      - name: Download Zephyr with west update
        run: make workspace

      - name: Run the Pico's firmware on the virtual Pico
        run: make demo BOARD=rpi_pico

      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: rpi_pico-uf2
          path: pqmqtt/build/firmware/rpi_pico/zephyr/zephyr.uf2
          if-no-files-found: error

      - name: Run the suites on native_sim
        run: west twister -T tests -p native_sim --inline-logs
        env:
          ZEPHYR_TOOLCHAIN_VARIANT: host

      - name: Build every variant and sample for the Pico
        run: west twister -T app -T samples -p rpi_pico --inline-logs
