name: pqmqtt
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
  sysbuild-cmake: modules/boot/sysbuild
  sysbuild-kconfig: modules/boot/sysbuild/Kconfig
  settings:
    board_root: .
    dts_root: .
