# Twister adds a scenario's platform_allow to a common one, so each scenario has its own.
tests:
  pqmqtt.unit:
    platform_allow: native_sim
  pqmqtt.unit.pqclean:
    platform_allow: native_sim
    extra_configs:
      - CONFIG_PQCRYPTO_BACKEND_PQCLEAN=y
  pqmqtt.unit.verify_only:
    platform_allow: rpi_pico
    extra_configs:
      - CONFIG_PQCRYPTO_MLDSA_VERIFY_ONLY=y
  # Zephyr knows no QEMU for this board, so test_cortex_m4.py runs it.
  pqmqtt.unit.cortex_m4:
    build_only: true
    platform_allow: mps2/an386
