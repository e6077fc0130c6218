# SPDX-License-Identifier: Apache-2.0
#
# This checkout's `pqmqtt firmware`, on west's Python.

set(PQMQTT_FIRMWARE
  ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_LIST_DIR}/../../subscriber
  ${PYTHON_EXECUTABLE} -m pqmqtt firmware
)
