# SPDX-License-Identifier: Apache-2.0
manifest:
  version: "0.13"

  self:
    path: pqmqtt

  group-filter: [-infineon, -peers, -stm32]

  projects:
    - name: zephyr
      url: https://github.com/zephyrproject-rtos/zephyr
      revision: v4.2.0
      clone-depth: 1
      import:
        name-allowlist:
          - cmsis_6 # Cortex-M core support
          - hal_rpi_pico # RP2040 drivers and the second-stage boot loader
          - mbedtls # ChaCha20-Poly1305, HKDF and X25519
          - mcuboot # the boot loader, for updates
          - tf-psa-crypto # has those from Zephyr 4.4 on, and is in no manifest before it

    # These two are large, so they wait to be asked for. An imported project cannot be given a group,
    # so each repeats the revision in Zephyr's manifest. Move them with Zephyr.

    # The driver for the Pico W's own Wi-Fi.
    - name: hal_infineon
      url: https://github.com/zephyrproject-rtos/hal_infineon
      revision: 1030915af885cffc8cedc49a62291dd279a9e81e
      path: modules/hal/infineon
      groups: [infineon]

    # Drivers for stm32f4_disco, the Cortex-M4 board.
    - name: hal_stm32
      url: https://github.com/zephyrproject-rtos/hal_stm32
      revision: 1e753266ddfb4b07a8a0b1ec566e9637ea45d5ef
      path: modules/hal/stm32
      groups: [stm32]

    # The reference backend of modules/pqcrypto, and the baseline of its benchmarks.
    - name: pqclean
      url: https://github.com/PQClean/PQClean
      revision: 3730b32aa50ba9e712592c1476bdd048f5f6ed7e
      path: modules/crypto/pqclean

    # PQClean's last revision with NTRU. Only `make compare` reads it.
    - name: pqclean-round3
      url: https://github.com/PQClean/PQClean
      revision: 6cd3167b397e1150289a383baef52bc6cfc9eadf
      path: modules/crypto/pqclean-round3

    # Other projects' cryptography, which only `make compare` reads. wolfSSL's licence is the GPL.
    - name: mlkem-native
      url: https://github.com/pq-code-package/mlkem-native
      revision: d1b2fe782888bdb761a50336012923180be7f502
      path: modules/peers/mlkem-native
      groups: [peers]

    # For its copy of mldsa-native 1.0.0-beta2.
    - name: liboqs
      url: https://github.com/open-quantum-safe/liboqs
      revision: 8979276ad1eb008215aa78a3c56b3649f604bbb1
      path: modules/peers/liboqs
      groups: [peers]

    # wolfSSL 5.8.4.
    - name: wolfssl
      url: https://github.com/wolfSSL/Arduino-wolfSSL
      revision: 8c4d9d70704c3e47c7b5ac340aca06fc0f000a5a
      path: modules/peers/wolfssl
      groups: [peers]

    - name: p256-cortex-ecdh
      url: https://github.com/Emill/P256-cortex-ecdh
      revision: b58d7a4cf231575f06cd4da8ad9ddce04dec7845
      path: modules/peers/p256-cortex-ecdh
      groups: [peers]

    - name: pqm4
      url: https://github.com/mupq/pqm4
      revision: cc2c1b992b602d285bd15991a566d5f17b34c1fa
      path: modules/peers/pqm4
      groups: [peers]

    # pqm4's submodule, at the revision that pqm4 names.
    - name: mupq
      url: https://github.com/mupq/mupq
      revision: ddcccedb2db9d0250856bd58ee5c46c61e506c5d
      path: modules/peers/mupq
      groups: [peers]
