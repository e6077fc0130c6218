/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file Lets the site manage a publisher: signed commands, key rotation and keys made on the
 * device.
 *
 * Name pqmqtt_management in the publisher's configuration, and give the platform a `settings`
 * region. A program that does not is smaller, and takes no commands.
 */

#ifndef PQMQTT_MANAGEMENT_H_
#define PQMQTT_MANAGEMENT_H_

#include <pqmqtt/publisher.h>

extern const struct pqmqtt_management pqmqtt_management;

#define PQMQTT_LARGER(a, b) ((a) > (b) ? (a) : (b))

/** One copy of the settings. Each half of the `settings` region must hold this much. */
#define PQMQTT_SETTINGS_BYTES(mldsa, mlkem)                                                        \
	(PQC_MLDSA_PK_BYTES(mldsa) + PQC_MLKEM_EK_BYTES(mlkem) + 1024U)

/** With this much more, a second network and an update fit beside the longest settings. */
#define PQMQTT_SETTINGS_EXTRA 416U

#define PQMQTT_MANAGEMENT_BYTES(mldsa, mlkem)                                                      \
	(896U + 2U * (PQMQTT_SETTINGS_BYTES(mldsa, mlkem) + PQMQTT_SETTINGS_EXTRA))

/** Keys and their signatures need larger frames than samples do. */
#define PQMQTT_MANAGED_UPLINK_MIN(mldsa, mlkem)                                                    \
	(PQC_MLDSA_PK_BYTES(mldsa) + PQC_MLKEM_EK_BYTES(mlkem) +                                   \
	 PQMQTT_LARGER(PQC_MLDSA_SIG_BYTES(mldsa), PQC_MLKEM_DK_BYTES(mlkem)) + 64U)
#define PQMQTT_MANAGED_DOWNLINK_MIN(mldsa, mlkem)                                                  \
	(PQMQTT_LARGER(PQC_MLDSA_PK_BYTES(mldsa), PQC_MLKEM_EK_BYTES(mlkem)) +                     \
	 PQC_MLDSA_SIG_BYTES(mldsa) + 64U)

#endif /* PQMQTT_MANAGEMENT_H_ */
