sample:
  name: pqmqtt telemetry
common:
  build_only: true
  platform_allow:
    - native_sim
    - rpi_pico
tests:
  pqmqtt.app.default: {}
  pqmqtt.app.cortex_m4:
    platform_allow:
      - mps2/an386
      - stm32f4_disco
    platform_exclude:
      - native_sim
      - rpi_pico
  pqmqtt.app.all_sets:
    extra_args: EXTRA_CONF_FILE=all-sets.conf
  pqmqtt.app.fast:
    extra_args:
      - EXTRA_CONF_FILE=fast.conf
      - EXTRA_DTC_OVERLAY_FILE=fast.overlay
    platform_exclude: native_sim
  pqmqtt.app.hybrid:
    extra_args: EXTRA_CONF_FILE=hybrid.conf
  pqmqtt.app.level3:
    extra_args: EXTRA_CONF_FILE=level3.conf
  pqmqtt.app.level5:
    extra_args: EXTRA_CONF_FILE=level5.conf
  pqmqtt.app.online:
    extra_args: EXTRA_CONF_FILE=online.conf
  pqmqtt.app.pqclean:
    extra_args: EXTRA_CONF_FILE=pqclean.conf
  pqmqtt.app.small:
    extra_args: EXTRA_CONF_FILE=small.conf
  pqmqtt.app.three_readings:
    extra_args: EXTRA_DTC_OVERLAY_FILE=three-readings.overlay
    platform_exclude: native_sim
  pqmqtt.app.bme280:
    extra_args:
      - EXTRA_CONF_FILE=bme280.conf
      - EXTRA_DTC_OVERLAY_FILE=bme280.overlay
    platform_exclude: native_sim
  pqmqtt.app.esp_at_1_7:
    extra_args: EXTRA_CONF_FILE=esp-at-1.7.conf
    platform_exclude: native_sim
  pqmqtt.app.sockets:
    extra_args:
      - EXTRA_CONF_FILE=sockets.conf
      - EXTRA_DTC_OVERLAY_FILE=sockets.overlay
    platform_exclude: native_sim
  pqmqtt.app.serial_uart:
    extra_args: EXTRA_DTC_OVERLAY_FILE=serial-uart.overlay
    platform_exclude: native_sim
  pqmqtt.app.flow_control:
    extra_args: EXTRA_DTC_OVERLAY_FILE=flow-control.overlay
    platform_exclude: native_sim
  pqmqtt.app.usb_console:
    extra_args:
      - EXTRA_CONF_FILE=usb-console.conf
      - EXTRA_DTC_OVERLAY_FILE=usb-console.overlay
    platform_exclude: native_sim
  pqmqtt.app.serial:
    extra_args:
      - EXTRA_CONF_FILE=serial.conf
      - EXTRA_DTC_OVERLAY_FILE=serial.overlay
    platform_exclude: native_sim
  pqmqtt.app.measure:
    extra_args:
      - EXTRA_CONF_FILE=measure.conf
      - EXTRA_DTC_OVERLAY_FILE=measure.overlay
    platform_exclude: native_sim
