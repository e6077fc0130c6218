name: pqmqtt_emulators
build:
  cmake: .
