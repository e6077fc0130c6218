/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The real cryptography, with a cache of results in front of its slow calls: HKDF, X25519 and, by
 * the linker's --wrap, ML-KEM decapsulation.
 */

#ifndef TESTS_FUZZ_MEMO_H_
#define TESTS_FUZZ_MEMO_H_

#include <pqmqtt/platform.h>

const struct pqmqtt_crypto *memo_crypto(void);

#endif /* TESTS_FUZZ_MEMO_H_ */
